#include "common/kernels/devices.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/kernels/cuda/cuda_device.h"

namespace lockstep {
namespace {

absl::StatusOr<std::unique_ptr<Device>> OpenGpu([[maybe_unused]] int index) {
#ifdef LOCKSTEP_CUDA
  return NewCudaDevice({.index = index});
#else
  return absl::InvalidArgumentError(
      "cannot use cuda: this lockstep was built without CUDA; build it with "
      "LOCKSTEP_CUDA=1 ./dev build (CMake's -DLOCKSTEP_CUDA=ON), or use "
      "--device cpu");
#endif
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(std::string_view name,
                                                   int threads) {
  if (name == "cpu") return NewCpuDevice(threads);
  if (name == "cuda") return OpenGpu(0);
  std::string_view number = name;
  if (int index = 0; absl::ConsumePrefix(&number, "cuda:") &&
                     absl::SimpleAtoi(number, &index) && index >= 0) {
    return OpenGpu(index);
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "there is no device \"%s\"; use cpu, cuda, or cuda:N for GPU number N",
      name));
}

}  // namespace lockstep
