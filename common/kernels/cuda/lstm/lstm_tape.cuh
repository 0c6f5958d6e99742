// Access to an LstmTape, which the resident and the stepwise LSTM kernels
// share.
#pragma once

#include "common/kernels/portable/lstm.h"

namespace lockstep::cuda {

// One unit's gates lie `units` apart, in the tape and in the weights.
__device__ inline scalar::LstmGates LoadGates(const float* from, int units) {
  return {from[0], from[units], from[2 * units], from[3 * units]};
}

__device__ inline void StoreGates(const scalar::LstmGates& gates, float* to,
                                  int units) {
  to[0] = gates.input;
  to[units] = gates.forget;
  to[2 * units] = gates.candidate;
  to[3 * units] = gates.output;
}

// The gradient that the next layer hands to one unit at one step.
__device__ inline float OutputGradient(const LstmBackwardArgs& args,
                                       int64_t row, int step, int unit) {
  const LstmTape& tape = args.tape;
  if (tape.sequences)
    return args.dy[(row * tape.steps + step) * tape.units + unit];
  return step == tape.steps - 1 ? args.dy[row * tape.units + unit] : 0;
}

// Stores h, if the layer's output includes this step.
__device__ inline void StoreOutput(const LstmForwardArgs& args, int64_t row,
                                   int step, int unit, float h) {
  const LstmTape& tape = args.tape;
  if (tape.sequences) {
    args.y[(row * tape.steps + step) * tape.units + unit] = h;
  } else if (step == tape.steps - 1) {
    args.y[row * tape.units + unit] = h;
  }
}

}  // namespace lockstep::cuda
