// The pass that finds the steps which are best run a few rows at a time.
// program.h says what a Group is.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "common/graph/passes/fusion.h"

namespace lockstep::graph {

// The steps [begin, end) of the rows' part.
struct StepRange {
  size_t begin = 0;
  size_t end = 0;
};

// `cache_floats` is as in CompileOptions.
std::vector<StepRange> FindGroups(const Schedule& schedule,
                                  absl::Span<const FusedNodes> steps,
                                  int64_t cache_floats);

// How many rows should go through a group's `steps` at once, if the values
// inside it take `row_floats` for each.
int64_t RowsInCache(absl::Span<const FusedNodes> steps, int64_t row_floats,
                    int64_t cache_floats);

}  // namespace lockstep::graph
