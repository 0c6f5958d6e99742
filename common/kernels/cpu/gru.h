// The CPU's GRU kernels. Each call takes the rows [begin, end) through every
// time step, inside a task that the pool's `thread` is running.
#pragma once

#include <cstdint>

#include "common/kernels/cpu/matmul.h"
#include "common/kernels/extra_kernels.h"

namespace lockstep::cpu {

void GruForward(int64_t begin, int64_t end, const GruTape& tape, float* y,
                MatMulScheduler& matmuls, int thread);
void GruBackward(int64_t begin, int64_t end, const GruTape& tape,
                 const float* dy, float* carry, MatMulScheduler& matmuls,
                 int thread);

}  // namespace lockstep::cpu
