// Graceful shutdown. A program blocks the stop signals and waits for them on a
// thread of its choice, so no code runs in a signal handler.
#pragma once

#include "absl/time/time.h"

namespace lockstep {

// How long a daemon may take to save its work after a stop signal. Kubernetes
// waits 30 s by default.
inline constexpr absl::Duration kStopGrace = absl::Seconds(25);

// Keeps SIGINT, SIGTERM and SIGHUP from ending the process, so that it can wait
// for them. Call it before any thread starts: threads inherit the setting.
void HoldStopSignals();
// Lets them end the process again.
void ReleaseStopSignals();

// Whether one of them arrived before the timeout.
bool WaitForStopSignal(absl::Duration timeout = absl::InfiniteDuration());

}  // namespace lockstep
