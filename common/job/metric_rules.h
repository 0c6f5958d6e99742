// The rules for a job's metrics, for the names under which they are reported,
// and for the keys that monitor one. Errors have the form that key_names.h
// describes.
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "proto/job.pb.h"

namespace lockstep {

// Checks that each output's metrics fit its loss, and that no two metrics or
// predictions would have one name.
absl::Status CheckMetrics(const v1::JobSpec& job);

// Checks that the job computes the metric. `key` is that of the section which
// has the `monitor`.
absl::Status CheckMonitor(const v1::JobSpec& job, std::string_view key,
                          std::string_view monitor);

// For one of several outputs whose label no validation row has. Refuses a job
// that monitors it there, since every epoch would seem to bring no gain.
absl::Status CheckValidationIsNotMonitored(const v1::JobSpec& job, int output);

}  // namespace lockstep
