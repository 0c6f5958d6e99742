// Stands in for columns that a file does not have.
#pragma once

#include <vector>

#include "common/data/batch/batch.h"

namespace lockstep {

inline constexpr int kBlankColumn = -1;

// As Batch::Only(), but kBlankColumn gives a column whose cells are all
// missing.
Batch OnlyOrBlank(const Batch& batch, const std::vector<int>& columns);

}  // namespace lockstep
