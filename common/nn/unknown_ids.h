// Gives ids that training never saw a vector that means something. Their row of
// a table would otherwise keep the random numbers that it started with.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "common/nn/parameter.h"

namespace lockstep {

// A column's row for unknown ids is left to training if at least this many
// training rows take it.
inline constexpr int64_t kFewestUnknownUses = 10;

// How a table's untrained rows have come to be what they are.
struct UntrainedRows {
  uint64_t seed = 0;
  // What weight decay has left of their first values, and in how many steps.
  double kept = 1;
  int64_t decays = 0;
};

// For each column of Parameter::id_rows, sets that row to the mean of the
// column's others, unless it is left to training. Buckets of a hashed column
// that are still untrained then become copies of it, if `saw_every_row`.
void FillUnknownRows(const Parameter& table, const UntrainedRows& history,
                     bool saw_every_row, absl::Span<float> values);

}  // namespace lockstep
