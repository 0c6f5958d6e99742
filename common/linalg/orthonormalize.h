// Dense linear algebra outside the training step, which Eigen does.
#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace lockstep {

// Replaces a row-major matrix by the Q of its QR decomposition, with the signs
// that make R's diagonal positive. Its columns become orthonormal or, if they
// outnumber its rows, its rows do. It works in float64, and the bits do not
// depend on the CPU. Any number of threads may call it at once.
void Orthonormalize(absl::Span<float> matrix, int64_t columns);

}  // namespace lockstep
