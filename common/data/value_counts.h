#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "proto/scan.pb.h"

namespace lockstep {

// How many rows have each category, as CategoryKey tells them apart.
class ValueCounts {
 public:
  using List = google::protobuf::RepeatedPtrField<v1::ValueCount>;

  void Add(std::string_view text, int64_t rows = 1);
  void Merge(const List& counts);

  int64_t size() const { return entries_.size(); }
  // Whether there are more values, or more bytes of them, than the limits.
  bool overflows() const;

  // By count and then by key. Each is in the least of its spellings, whatever
  // the order of the rows.
  List Sorted() const;

 private:
  struct Entry {
    int64_t rows = 0;
    std::string spelling;  // Empty if the key is the least.
  };

  absl::flat_hash_map<std::string, Entry> entries_;
  int64_t bytes_ = 0;
};

}  // namespace lockstep
