// The CPU's layer and batch normalization kernels, which run on the calling
// thread.
#pragma once

#include <cstdint>

#include "common/kernels/extra_kernels.h"

namespace lockstep::cpu {

// Covers the held lanes [begin, end) under kLane, and else those rows.
void Normalize(int64_t begin, int64_t end, const Normalization& args, float* y);

// Covers the held lanes [begin, end), counted from the first that is held.
void NormalizeBackward(int64_t begin, int64_t end,
                       const NormalizeBackwardArgs& args);

}  // namespace lockstep::cpu
