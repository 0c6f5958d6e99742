// The CPU's padding and pooling kernels. Each call covers the images [begin,
// end) on the calling thread.
#pragma once

#include <cstdint>

#include "common/kernels/arguments.h"

namespace lockstep::cpu {

void Pad(int64_t begin, int64_t end, const PadArgs& args);
void Pool(int64_t begin, int64_t end, const Pooling& pooling, const float* x,
          float* y);
void PoolBackward(int64_t begin, int64_t end, const PoolBackwardArgs& args);

}  // namespace lockstep::cpu
