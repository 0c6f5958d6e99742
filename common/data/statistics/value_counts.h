// Counts the rows that have each category or class, and merges the spellings of
// one value.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Not thread-safe.
class ValueCounts {
 public:
  using List = google::protobuf::RepeatedPtrField<v1::ValueCount>;

  void Add(std::string_view text, int64_t rows = 1);
  void Merge(const List& counts);

  // Makes one value of TRUE and True, and of 1 too if the column has only
  // flags. With `spellings`, it also joins the values that have the same
  // SpellingKey(). A joined value is spelled as in `preferred`, or else as most
  // rows have it. Returns what it joined, for SpellingsNote(), or nothing.
  std::string JoinSpellings(bool spellings,
                            absl::Span<const std::string> preferred = {});

  int64_t size() const { return rows_.size(); }
  // Whether there are more values, or more bytes of them, than the limits.
  bool overflows() const;

  // From common to rare. The order of the rows has no effect on it.
  List Sorted() const;

 private:
  absl::flat_hash_map<std::string, int64_t> rows_;
  int64_t bytes_ = 0;
};

// Tells the user what JoinSpellings() returned.
std::string SpellingsNote(std::string_view column, std::string_view joined);

}  // namespace lockstep
