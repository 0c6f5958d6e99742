#pragma once

#include "absl/time/time.h"

namespace lockstep {

// Keeps SIGINT, SIGTERM and SIGHUP from ending the process, so that it can wait
// for them. Call it before any thread starts: threads inherit the setting.
void HoldStopSignals();

// Whether one of them arrived before the timeout.
bool WaitForStopSignal(absl::Duration timeout = absl::InfiniteDuration());

}  // namespace lockstep
