// The test that a worker gives its GPU before it joins a cluster. One worker
// with other bits would change the result of every run that it takes part in.
#pragma once

#include "absl/status/status.h"
#include "common/kernels/device.h"

namespace lockstep {

// Runs every case of cases.h on `device` and on one thread of the CPU. If a bit
// differs it returns InvalidArgument, as for any device that cannot be used,
// with the kernel and the fix. If the device fails it returns that error.
absl::Status SelfTest(Device& device);

}  // namespace lockstep
