// Each call covers the rows [begin, end), inside a task that `thread` runs.
#pragma once

#include <cstdint>

#include "common/kernels/cpu/products.h"
#include "common/kernels/extra_kernels.h"

namespace lockstep::cpu {

void GruForward(int64_t begin, int64_t end, const GruTape& tape, float* y,
                Products& products, int thread);
void GruBackward(int64_t begin, int64_t end, const GruTape& tape,
                 const float* dy, float* carry, Products& products, int thread);

}  // namespace lockstep::cpu
