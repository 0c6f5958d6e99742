// Runs a kernel's portable definition on the GPU, with a thread for each task.
// So a new kernel needs no CUDA code.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "common/kernels/cuda/launch.cuh"
#include "common/kernels/kernel.h"

namespace lockstep::cuda {

// Small blocks spread a few long tasks over many multiprocessors, and leave a
// thread as many registers as it can address.
inline constexpr int kPortableThreads = 128;

// Without __grid_constant__, each thread would first copy `args` to its stack,
// since Run() takes their address.
template <typename Args>
__global__ void __launch_bounds__(kPortableThreads)
    PortableKernel(const __grid_constant__ Args args, int64_t tasks,
                   int stage) {
  const int64_t threads = int64_t{gridDim.x} * kPortableThreads;
  for (int64_t task = int64_t{blockIdx.x} * kPortableThreads + threadIdx.x;
       task < tasks; task += threads) {
    RunTask(args, task, stage);
  }
}

// Each stage is one launch, and the stream keeps them in order.
template <typename Args>
void RunPortable(Queue& queue, const Args& args) {
  // A launch copies its parameters, also into a graph that is being recorded.
  // Arguments that referred to the host's memory would not survive that.
  static_assert(std::is_trivially_copyable_v<Args>);
  static_assert(sizeof(Args) + 2 * sizeof(int64_t) <= 4096,
                "a kernel's parameters must fit in 4 KiB");
  constexpr int64_t kMaxBlocks = INT32_MAX;
  const int64_t tasks = args.tasks();
  if (tasks == 0) return;
  const dim3 blocks(std::min(BlocksOf(tasks, kPortableThreads), kMaxBlocks));
  for (int stage = 0; stage < StagesOf(args); ++stage) {
    Launch(queue, PortableKernel<Args>, {blocks, kPortableThreads}, args, tasks,
           stage);
  }
}

}  // namespace lockstep::cuda
