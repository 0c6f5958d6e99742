// The `bench` command of gpu_check.
#pragma once

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/kernels/device.h"

namespace lockstep {

// Trains each workload at its own batch size and at 16 times it, for about
// `duration` each, and prints a line of JSON for each with its rows/s: the
// median of five windows. A step copies a batch from staging memory, computes,
// updates the weights and reads the losses.
absl::Status PrintStepRates(Device& device, absl::Duration duration);

}  // namespace lockstep
