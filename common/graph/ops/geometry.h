// How the ops that slide a window over images keep their geometry among their
// integers. ops.h gives the order.
#pragma once

#include "absl/status/status.h"
#include "common/graph/ops.h"

namespace lockstep::graph {

// A pool's integers end before the dilation.
inline constexpr int kPoolIntegers = 8;
inline constexpr int kConvolutionIntegers = 10;

// Returns a convolution's integers.
Attributes AttributesOf(const WindowGeometry& geometry);

WindowGeometry GeometryOn(const Shape& images, const Attributes& attributes);

// Every window must overlap the images.
absl::Status CheckGeometry(const Shape& images, const Attributes& attributes);

}  // namespace lockstep::graph
