// Records a step's kernel launches as a CUDA graph, so that later steps cost
// one launch each.
#pragma once

#include <cstddef>
#include <memory>

#include "absl/functional/function_ref.h"
#include "common/kernels/cuda/queue.h"
#include "common/kernels/device.h"

namespace lockstep::cuda {

// Device::Replay, with CUDA graphs. Calls become a graph the second time that
// they come, so that one-off shapes cost nothing. While the graphs hold
// kMaxKeptKernels kernels or more, further calls are launched one by one.
// It must outlive its recordings.
class Graphs {
 public:
  static constexpr size_t kMaxKeptKernels = 16384;

  // `calls` must launch only on `queue`.
  void Replay(Queue& queue, std::unique_ptr<Recording>& recording,
              absl::FunctionRef<void()> calls);

 private:
  size_t kept_kernels_ = 0;
};

}  // namespace lockstep::cuda
