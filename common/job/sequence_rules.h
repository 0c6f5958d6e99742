// The parts of CheckJob() for time series (data.window) and for the inputs'
// texts.
#pragma once

#include "absl/status/status.h"
#include "common/data/spec/data_config.h"
#include "common/job/wiring.h"

namespace lockstep {

// Each checks that its keys, if the job has them, agree with the others.
absl::Status CheckWindow(const DataConfig& config);
absl::Status CheckTexts(const DataConfig& config, const Wiring& wiring);

}  // namespace lockstep
