#pragma once

#include "absl/status/status.h"
#include "proto/job.pb.h"

namespace lockstep {

// That data.window and data.text agree with the job's other keys.
absl::Status CheckWindow(const v1::DataSpec& data);
absl::Status CheckText(const v1::JobSpec& job);

}  // namespace lockstep
