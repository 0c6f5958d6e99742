#include "tests/kernels/test_devices.h"

#include "absl/strings/str_cat.h"
#include "common/kernels/cpu/cpu_device.h"
#include "glog/logging.h"

namespace lockstep {

std::vector<DeviceChoice> AllDevices() {
  std::vector<DeviceChoice> choices;
  for (const std::string& target : CpuTargets()) {
    for (const int threads : {1, 3}) {
      choices.push_back({absl::StrCat(target, "_", threads), [target, threads] {
                           CHECK(UseCpuTarget(target).ok());
                           return NewCpuDevice(threads);
                         }});
    }
  }
  return choices;
}

DeviceTest::~DeviceTest() { CHECK(UseCpuTarget(CpuTargets().front()).ok()); }

}  // namespace lockstep
