// The CUDA back end, which gives the same bits as the CPU. docs/gpu.md says
// how.
#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "common/kernels/device.h"

namespace lockstep {

struct CudaOptions {
  int index = 0;  // Among the GPUs that CUDA_VISIBLE_DEVICES leaves.

  // Tests and benchmarks reach every code path with these. Neither changes a
  // result.
  std::optional<int> tile;             // Use this one of cuda::kTiles.
  std::optional<int> multiprocessors;  // Plan as if the GPU had this many.
};

// A device on an NVIDIA GPU. The host's end of its copies must be staging
// memory. Returns InvalidArgument, with the cause and the fix, if the machine
// has no such GPU or no driver for it. A device that has run out of memory
// stays failed, but a new one works.
absl::StatusOr<std::unique_ptr<Device>> NewCudaDevice(
    const CudaOptions& options);

}  // namespace lockstep
