// The parts of CheckJob() that concern the data: its files, the columns of the
// inputs, and the labels of the outputs.
#pragma once

#include "absl/status/status.h"
#include "common/job/wiring.h"
#include "proto/job.pb.h"

namespace lockstep {

// Checks that the job describes its inputs in just one way, and likewise its
// outputs. It needs only CheckKeyRules().
absl::Status CheckDataForm(const v1::JobSpec& job);

// The rest, for a job that has passed that.
absl::Status CheckData(const v1::JobSpec& job, const Wiring& wiring);

}  // namespace lockstep
