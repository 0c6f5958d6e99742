// Runs a case on two devices, and compares every bit.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "common/kernels/device.h"
#include "common/kernels/self_test/arrays.h"
#include "common/kernels/self_test/cases.h"

namespace lockstep::self_test {

// The name of the kernel's struct, without "Args".
std::string KernelName(const Kernel& kernel);

// The devices must outlive it.
class Comparison {
 public:
  // `capacity` is the most floats that a case's arrays take together.
  Comparison(Device& trusted, Device& tested, int64_t capacity = kCaseFloats)
      : trusted_{trusted, {trusted, capacity}},
        tested_{tested, {tested, capacity}} {}

  // Compares all the case's arrays after each of its kernels. Any NaN equals
  // any other. Returns DataLoss, with the kernel and the element, at the first
  // difference, and a device's own error if it fails.
  absl::Status Run(const Case& one_case);

 private:
  struct Side {
    Device& device;
    Arrays arrays;
  };

  Side trusted_;
  Side tested_;
};

}  // namespace lockstep::self_test
