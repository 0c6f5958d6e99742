// The rules for a job whose `graph` layer computes the loss. Errors have the
// form that key_names.h describes.
#pragma once

#include "absl/status/status.h"
#include "common/job/wiring.h"

namespace lockstep {

// The part of CheckJob() that covers the loss `graph`.
absl::Status CheckGraphLoss(const v1::JobSpec& job, const Wiring& wiring);

}  // namespace lockstep
