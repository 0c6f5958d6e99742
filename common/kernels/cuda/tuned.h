// The kernels that CUDA has tuned code for. Any other kernel runs its portable
// definition, through portable.cuh. Each function launches its work on `queue`.
#pragma once

#include <cstdint>

#include "common/kernels/cuda/queue.h"
#include "common/kernels/kernel.h"

namespace lockstep::cuda {

void RunTuned(Queue& queue, const DropoutArgs& args);
void RunTuned(Queue& queue, const MatMulArgs& args);
void RunTuned(Queue& queue, const WeightGradientArgs& args);
void RunTuned(Queue& queue, const SoftmaxArgs& args);
void RunTuned(Queue& queue, const SoftmaxBackwardArgs& args);
void RunTuned(Queue& queue, const CrossEntropyArgs& args);
void RunTuned(Queue& queue, const PadArgs& args);
void RunTuned(Queue& queue, const PoolArgs& args);
void RunTuned(Queue& queue, const PoolBackwardArgs& args);
void RunTuned(Queue& queue, const LstmForwardArgs& args);
void RunTuned(Queue& queue, const LstmBackwardArgs& args);

template <typename Args>
concept IsTuned =
    requires(Queue& queue, const Args& args) { RunTuned(queue, args); };

// The rows of args.out, and of args.activation_gradient.output, start
// `row_stride` apart.
void MatMul(Queue& queue, const MatMulArgs& args, int64_t row_stride);

// A MatMul and an elementwise kernel for each time step. They take an LSTM
// whose weights do not fit in shared memory.
void StepwiseLstmForward(Queue& queue, const LstmForwardArgs& args);
void StepwiseLstmBackward(Queue& queue, const LstmBackwardArgs& args);

}  // namespace lockstep::cuda
