// Each kernel, on each device, against its portable definition, bit for bit.
// The cases are those of common/kernels/self_test.
#include <set>
#include <utility>
#include <variant>

#include "common/kernels/buffer.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/kernels/self_test/comparison.h"
#include "tests/devices/test_devices.h"
#include "tests/kernels/every_kernel.h"
#include "tests/status_assertions.h"

namespace lockstep::self_test {
namespace {

using KernelsTest = DeviceTest;

TEST_P(KernelsTest, EveryCaseHasTheBitsOfThePortableDefinition) {
  const std::unique_ptr<Device> reference = NewReferenceDevice();
  Comparison comparison(*reference, device());
  for (const Case& one_case : AllCases()) {
    EXPECT_EQ(comparison.Run(one_case), absl::OkStatus());
    ASSERT_OK(device().Wait());
  }
}

TEST_P(KernelsTest, ReportsRunningOutOfMemory) {
  const Buffer<float> too_large(device(), int64_t{1} << 46);
  EXPECT_THAT(device().Wait(),
              FailsWith(absl::StatusCode::kResourceExhausted, "batch_size"));
}

INSTANTIATE_TEST_SUITE_P(All, KernelsTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

TEST(KernelCasesTest, EveryKernelHasACaseWithWorkAndOneWithout) {
  const std::unique_ptr<Device> device = NewReferenceDevice();
  Arrays arrays(*device, kCaseFloats);
  std::set<std::pair<size_t, bool>> seen;
  for (const Case& one_case : AllCases()) {
    arrays.Clear();
    for (const Kernel& kernel : one_case.make(arrays)) {
      seen.emplace(kernel.index(),
                   std::visit([](const auto& args) { return args.tasks() > 0; },
                              kernel));
    }
  }
  for (const Kernel& kernel : EveryKernel()) {
    EXPECT_TRUE(seen.contains({kernel.index(), true}))
        << "add a case of " << KernelName(kernel)
        << " to common/kernels/self_test";
    EXPECT_TRUE(seen.contains({kernel.index(), false}))
        << "add a case of " << KernelName(kernel)
        << " with a size of zero to common/kernels/self_test";
  }
}

}  // namespace
}  // namespace lockstep::self_test
