#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "proto/scan.pb.h"

namespace lockstep {

// How many rows have each value.
class ValueCounts {
 public:
  using List = google::protobuf::RepeatedPtrField<v1::ValueCount>;

  void Add(std::string_view text, int64_t rows = 1);
  void Merge(const List& counts);

  // Makes one value of TRUE, True and, in a column of flags, 1. If `spellings`,
  // so it does of those with one SpellingKey, and returns what it joined, in
  // words. Each keeps its spelling among the `preferred`, or its commonest.
  std::string JoinSpellings(bool spellings,
                            absl::Span<const std::string> preferred = {});

  int64_t size() const { return rows_.size(); }
  // Whether there are more values, or more bytes of them, than the limits.
  bool overflows() const;

  // From common to rare, whatever the order of the rows.
  List Sorted() const;

 private:
  absl::flat_hash_map<std::string, int64_t> rows_;
  int64_t bytes_ = 0;
};

// For what JoinSpellings() returned.
std::string SpellingsNote(std::string_view column, std::string_view joined);

}  // namespace lockstep
