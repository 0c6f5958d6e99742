#include <variant>

#include "common/kernels/cuda/dispatch.h"
#include "common/kernels/cuda/portable.cuh"
#include "common/kernels/cuda/tuned.h"

namespace lockstep::cuda {
namespace {

__global__ void EmptyKernel() {}

struct Dispatcher {
  template <typename Args>
  void operator()(const Args& args) const {
    if constexpr (IsTuned<Args>) {
      RunTuned(queue, args);
    } else {
      RunPortable(queue, args);
    }
  }

  Queue& queue;
};

}  // namespace

cudaError_t FindKernels() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, EmptyKernel);
}

void Dispatch(Queue& queue, const Kernel& kernel) {
  std::visit(Dispatcher{queue}, kernel);
}

}  // namespace lockstep::cuda
