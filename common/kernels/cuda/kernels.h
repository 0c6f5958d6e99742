// The CUDA kernels behind device.h. Each function launches its work on `queue`.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "common/kernels/arguments.h"
#include "common/kernels/cuda/queue.h"

namespace lockstep::cuda {

// Fails if this build has no code that the current GPU can run.
cudaError_t FindKernels();

// The rows of args.out, and of args.activation_gradient.output, start
// `row_stride` apart.
void MatMul(Queue& queue, const MatMulArgs& args, int64_t row_stride);
void WeightGradient(Queue& queue, const WeightGradientArgs& args);

void Pad(Queue& queue, const PadArgs& args);
void Pool(Queue& queue, const Pooling& pooling, const float* x, float* y);
void PoolBackward(Queue& queue, const PoolBackwardArgs& args);

void Map(Queue& queue, int64_t count, const float* x, Activation activation,
         ActivationGradient activation_gradient, float* y);
void Dropout(Queue& queue, const DropoutArgs& args);
void ComputePointLoss(Queue& queue, const LossArgs& args);
void Update(Queue& queue, const UpdateArgs& args);

void Softmax(Queue& queue, int64_t rows, int64_t width, const float* x,
             float* y);
void SoftmaxBackward(Queue& queue, int64_t rows, int64_t width, const float* y,
                     const float* dy, ActivationGradient activation_gradient,
                     float* dx);
void ComputeCrossEntropy(Queue& queue, const LossArgs& args);

// One launch for all time steps, with the weights in shared memory. Returns
// false, having launched nothing, if they do not fit there.
bool TryResidentLstmForward(Queue& queue, const LstmForwardArgs& args);
bool TryResidentLstmBackward(Queue& queue, const LstmBackwardArgs& args);

// A MatMul and an elementwise kernel for each time step, at any size.
void StepwiseLstmForward(Queue& queue, const LstmForwardArgs& args);
void StepwiseLstmBackward(Queue& queue, const LstmBackwardArgs& args);

}  // namespace lockstep::cuda
