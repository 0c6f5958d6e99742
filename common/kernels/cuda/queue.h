// The stream that a CUDA device launches its kernels on.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace lockstep::cuda {

inline constexpr int64_t kScratchFloats = int64_t{8} << 20;

// Where kernels are launched, and what they may know about the GPU. None of it
// changes a result.
struct Queue {
  cudaStream_t stream = nullptr;
  int multiprocessors = 1;
  size_t max_shared_bytes = 0;  // Of one block.
  std::optional<int> tile;      // Of kTiles, in place of the fastest.
  float* scratch = nullptr;     // kScratchFloats, for use within one call.
  // The first failure. No kernel is launched after it, since one that followed
  // a null pointer would break CUDA for the whole process.
  cudaError_t error = cudaSuccess;

  bool ok() const { return error == cudaSuccess; }

  // Returns ok().
  bool Note(cudaError_t result) {
    if (ok()) error = result;
    return ok();
  }
};

}  // namespace lockstep::cuda
