#include "common/kernels/devices.h"

#include <cstdlib>

#include "tests/status_assertions.h"

namespace lockstep {
namespace {

TEST(DevicesTest, OpensTheCpu) {
  ASSERT_OK_AND_ASSIGN(const auto device, OpenDevice("cpu", 2));
  EXPECT_THAT(device->Description(), testing::HasSubstr("2 threads"));
}

TEST(DevicesTest, RefusesUnknownNames) {
  for (const char* name :
       {"", "gpu", "0", "cuda0", "cuda:", "cuda:-1", "cuda:one", "cpu:0"}) {
    EXPECT_THAT(OpenDevice(name, 1), IsBadInput("use cpu, cuda, or cuda:N"))
        << name;
  }
}

TEST(DevicesTest, NeverFallsBackFromCuda) {
  // CUDA reads this on first use, and no other test of this program uses it.
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  for (const char* name : {"cuda", "cuda:1"}) {
    const auto device = OpenDevice(name, 1);
#ifdef LOCKSTEP_CUDA
    EXPECT_THAT(device, IsBadInput("NVIDIA driver"));
#else
    EXPECT_THAT(device, IsBadInput("built without CUDA"));
#endif
    EXPECT_THAT(device, IsBadInput("or use --device cpu"));
  }
}

}  // namespace
}  // namespace lockstep
