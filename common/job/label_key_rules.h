// The part of CheckJob() for what each output learns from: its labels or the
// input that it reconstructs, its classes and its weights.
#pragma once

#include "absl/status/status.h"
#include "common/data/spec/data_config.h"
#include "proto/job.pb.h"

namespace lockstep {

// `config` is the job's.
absl::Status CheckLabelKeys(const v1::JobSpec& job, const DataConfig& config);

}  // namespace lockstep
