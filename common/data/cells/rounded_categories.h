// Finds the categories that a float cannot tell apart. A column of long codes
// becomes floats in pandas as soon as one cell is missing.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "proto/plan.pb.h"

namespace lockstep {

class RoundedCategories {
 public:
  explicit RoundedCategories(const v1::Categories& categories);

  // A slot other than `found` whose value rounds to `number`, if there is one.
  std::optional<int> Other(double number, bool is_float32,
                           std::optional<int> found) const;

 private:
  // The slots of the large numbers, by what each type makes of them.
  absl::flat_hash_map<double, std::vector<int>> doubles_;
  absl::flat_hash_map<double, std::vector<int>> floats_;
};

}  // namespace lockstep
