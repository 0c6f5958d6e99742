#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"

namespace lockstep {

// Finds columns by name. An exact match wins, and without one a name stands for
// the only column that differs from it in case alone.
class ColumnNames {
 public:
  static constexpr int kAbsent = -1;
  static constexpr int kRepeated = -2;

  explicit ColumnNames(absl::Span<const std::string> columns);

  // A column with exactly one of these names stands for no other name. So where
  // `Unit` and `UNIT` are both known, one does not make up for the other.
  void Reserve(absl::Span<const std::string> names);

  // An index, or one of the constants.
  int Find(std::string_view name) const;

 private:
  absl::flat_hash_map<std::string, int> exact_;
  absl::flat_hash_map<std::string, int> folded_;
  absl::flat_hash_set<int> reserved_;
};

}  // namespace lockstep
