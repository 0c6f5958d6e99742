// A GPU records calls when they come a second time, and from then on repeats
// that recording. So every kernel must work in a CUDA graph, and must take its
// arguments along.
#include <memory>
#include <string>

#include "common/base/digest.h"
#include "common/kernels/self_test/cases.h"
#include "tests/devices/test_devices.h"
#include "tests/status_assertions.h"

namespace lockstep::self_test {
namespace {

using RecordingTest = DeviceTest;

TEST_P(RecordingTest, RepeatsEveryCase) {
  Arrays arrays(device(), kCaseFloats);
  ASSERT_OK(device().Wait());
  for (const Case& one_case : AllCases()) {
    std::unique_ptr<Recording> recording;
    std::string digests[3];
    for (std::string& digest : digests) {
      // The arrays get the same addresses and contents each time.
      arrays.Clear();
      const Kernels kernels = one_case.make(arrays);
      arrays.Upload();
      device().Replay(recording, [&] {
        for (const Kernel& kernel : kernels) device().Launch(kernel);
      });
      ASSERT_OK(arrays.Download()) << one_case.name;
      for (const absl::Span<const float> result : arrays.Results())
        digest += WeightDigest(result);
    }
    EXPECT_THAT(digests, testing::Each(digests[0])) << one_case.name;
  }
}

INSTANTIATE_TEST_SUITE_P(All, RecordingTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::self_test
