// Takes the rows [begin, end) through every time step, inside a task that
// `thread` is running. Rows are independent, so threads never meet.
#pragma once

#include <cstdint>

#include "common/kernels/arguments.h"
#include "common/kernels/cpu/products.h"

namespace lockstep::cpu {

void LstmForward(int64_t begin, int64_t end, const LstmForwardArgs& args,
                 Products& products, int thread);
void LstmBackward(int64_t begin, int64_t end, const LstmBackwardArgs& args,
                  Products& products, int thread);

}  // namespace lockstep::cpu
