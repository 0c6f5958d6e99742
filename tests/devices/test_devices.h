// The devices that each test of a kernel runs on.
#pragma once

#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "common/kernels/device.h"
#include "gtest/gtest.h"

namespace lockstep {

struct DeviceChoice {
  std::string name;
  std::function<std::unique_ptr<Device>()> create;
};

inline void PrintTo(const DeviceChoice& choice, std::ostream* out) {
  *out << choice.name;
}

// Every Highway target that this CPU runs, on one thread and on three, and a
// simulated GPU, unless TestOn() has named other devices.
std::vector<DeviceChoice> AllDevices();

// Call it before InitGoogleTest().
void TestOn(std::vector<DeviceChoice> devices);

// A test that is run once for each of AllDevices().
class DeviceTest : public testing::TestWithParam<DeviceChoice> {
 protected:
  ~DeviceTest() override;

  Device& device() { return *device_; }

 private:
  const std::unique_ptr<Device> device_ = GetParam().create();
};

}  // namespace lockstep
