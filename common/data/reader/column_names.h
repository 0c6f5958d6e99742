// Matches the column names in a job or a model to those of a file.
#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"

namespace lockstep {

// Finds columns by name. An exact match wins. Without one, a name matches a
// column that differs from it only in case, if there is just one such column.
// Not thread-safe.
class ColumnNames {
 public:
  static constexpr int kAbsent = -1;
  static constexpr int kRepeated = -2;

  explicit ColumnNames(absl::Span<const std::string> columns);

  // A column whose name is exactly one of `names` then matches no other name.
  // So if a model has both `Unit` and `UNIT`, and a file has only the first,
  // the second is absent.
  void Reserve(absl::Span<const std::string> names);

  // Returns the column's index, kAbsent, or kRepeated if several have that
  // name.
  int Find(std::string_view name) const;

 private:
  absl::flat_hash_map<std::string, int> exact_;
  // It is filled when a name first has no exact match.
  mutable absl::flat_hash_map<std::string, int> folded_;
  absl::flat_hash_set<int> reserved_;
};

}  // namespace lockstep
