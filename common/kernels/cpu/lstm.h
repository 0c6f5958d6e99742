// The CPU's LSTM kernels. Each call takes the rows [begin, end) through every
// time step, inside a task that the pool's `thread` is running. Rows are
// independent, so threads never wait for each other.
#pragma once

#include <cstdint>

#include "common/kernels/arguments.h"
#include "common/kernels/cpu/matmul.h"

namespace lockstep::cpu {

void LstmForward(int64_t begin, int64_t end, const LstmForwardArgs& args,
                 MatMulScheduler& matmuls, int thread);
void LstmBackward(int64_t begin, int64_t end, const LstmBackwardArgs& args,
                  MatMulScheduler& matmuls, int thread);

}  // namespace lockstep::cpu
