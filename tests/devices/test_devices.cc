#include "tests/devices/test_devices.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/kernels/cpu/cpu_device.h"
#include "glog/logging.h"
#include "tests/devices/simulated_gpu.h"

namespace lockstep {
namespace {

std::vector<DeviceChoice> CpuDevices() {
  std::vector<DeviceChoice> choices;
  for (const std::string& target : CpuTargets()) {
    for (const int threads : {1, 3}) {
      choices.push_back({absl::StrCat(target, "_", threads), [target, threads] {
                           CHECK(UseCpuTarget(target).ok());
                           return NewCpuDevice(threads);
                         }});
    }
  }
  choices.push_back({"simulated_gpu", NewSimulatedGpu});
  return choices;
}

std::vector<DeviceChoice>& Chosen() {
  static auto& devices = *new std::vector<DeviceChoice>(CpuDevices());
  return devices;
}

}  // namespace

std::vector<DeviceChoice> AllDevices() { return Chosen(); }

void TestOn(std::vector<DeviceChoice> devices) {
  Chosen() = std::move(devices);
}

DeviceTest::~DeviceTest() { CHECK(UseCpuTarget(CpuTargets().front()).ok()); }

}  // namespace lockstep
