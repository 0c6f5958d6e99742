// The way into the CUDA kernels, for code that nvcc does not compile.
#pragma once

#include <cuda_runtime_api.h>

#include "common/kernels/cuda/queue.h"
#include "common/kernels/kernel.h"

namespace lockstep::cuda {

// Fails if this build has no code that the current GPU can run.
cudaError_t FindKernels();

// Launches the kernel's tuned code if tuned.h has some, and otherwise its
// portable definition.
void Dispatch(Queue& queue, const Kernel& kernel);

}  // namespace lockstep::cuda
