#include "common/kernels/devices.h"

#include "absl/strings/str_format.h"
#include "common/kernels/cpu/cpu_device.h"

namespace lockstep {

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(std::string_view name,
                                                   int threads) {
  if (name == "cpu") return NewCpuDevice(threads);
  return absl::InvalidArgumentError(
      absl::StrFormat("there is no device \"%s\"; use cpu", name));
}

}  // namespace lockstep
