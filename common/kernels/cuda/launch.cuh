// Launches kernels on a Queue, and records the first failure there.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "common/kernels/cuda/queue.h"

namespace lockstep::cuda {

inline constexpr int kWarp = 32;

struct Grid {
  dim3 blocks;
  int threads = 0;
  size_t shared_bytes = 0;
};

template <typename... Parameters, typename... Arguments>
void Launch(Queue& queue, void (*kernel)(Parameters...), const Grid& grid,
            const Arguments&... arguments) {
  constexpr size_t kDefaultSharedLimit = 48 << 10;
  if (grid.shared_bytes > kDefaultSharedLimit) {
    // Always the same value, because all threads of the process share it.
    queue.Note(cudaFuncSetAttribute(kernel,
                                    cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    queue.max_shared_bytes));
  }
  if (!queue.ok()) return;
  const cudaLaunchConfig_t config = {.gridDim = grid.blocks,
                                     .blockDim = dim3(grid.threads),
                                     .dynamicSmemBytes = grid.shared_bytes,
                                     .stream = queue.stream};
  queue.Note(cudaLaunchKernelEx(&config, kernel, arguments...));
}

inline constexpr int kForEachThreads = 256;

template <typename Body>
__global__ void __launch_bounds__(kForEachThreads)
    ForEachKernel(int64_t count, Body body) {
  const int64_t index = int64_t{blockIdx.x} * kForEachThreads + threadIdx.x;
  if (index < count) body(index);
}

// Runs body(i) for i in [0, count), each on its own thread, with i % kWarp as
// the thread's place in its warp.
template <typename Body>
void ForEach(Queue& queue, int64_t count, const Body& body) {
  if (count == 0) return;
  const dim3 blocks((count + kForEachThreads - 1) / kForEachThreads);
  Launch(queue, ForEachKernel<Body>, {blocks, kForEachThreads}, count, body);
}

}  // namespace lockstep::cuda
