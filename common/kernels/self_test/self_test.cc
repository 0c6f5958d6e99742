#include "common/kernels/self_test/self_test.h"

#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/kernels/self_test/comparison.h"

namespace lockstep {

absl::Status SelfTest(Device& device) {
  const std::unique_ptr<Device> cpu = NewCpuDevice(/*threads=*/1);
  self_test::Comparison comparison(*cpu, device);
  for (const self_test::Case& one_case : self_test::AllCases()) {
    const absl::Status status = comparison.Run(one_case);
    if (absl::IsDataLoss(status)) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s failed its self-test, since it does not give the CPU's bits: %s; "
          "use another GPU or --device cpu, and if other GPUs fail in the same "
          "way, report this message with the driver's version",
          device.Description(), status.message()));
    }
    ABSL_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace lockstep
