// Turns sizes and strides into the StridedIndex that kernels read arrays with.
#pragma once

#include <cstdint>
#include <optional>

#include "common/graph/graph.h"
#include "common/kernels/portable/strided_index.h"

namespace lockstep::graph {

// The strides of a dense, row-major array.
Shape StridesOf(const Shape& shape);

// Walks through `sizes` in row-major order, for one row after another if there
// is a `row_stride`. Returns nothing if that takes too many axes, even when the
// neighbours that can be are merged.
std::optional<StridedIndex> IndexOf(const Shape& sizes, const Shape& strides,
                                    std::optional<int64_t> row_stride);

// Reads `operand` as if it were broadcast to `result`, which it must fit.
std::optional<StridedIndex> BroadcastIndex(const Type& operand,
                                           const Type& result);

}  // namespace lockstep::graph
