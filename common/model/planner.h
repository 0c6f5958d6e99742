#pragma once

#include "absl/status/statusor.h"
#include "common/data/data_set.h"
#include "proto/job.pb.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Reads all of a checked job's data and decides how to encode it. Whatever is
// wrong with the data, or with how the job fits it, is InvalidArgument here, so
// that a run with a plan can train.
absl::StatusOr<v1::Plan> MakePlan(const v1::JobSpec& job,
                                  const Interrupted& interrupted = nullptr);

}  // namespace lockstep
