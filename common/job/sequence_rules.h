// The parts of CheckJob() for time series (data.window) and text (data.text).
#pragma once

#include "absl/status/status.h"
#include "proto/job.pb.h"

namespace lockstep {

// Each checks that its section, if the job has it, agrees with the other keys.
absl::Status CheckWindow(const v1::DataSpec& data);
absl::Status CheckText(const v1::JobSpec& job);

}  // namespace lockstep
