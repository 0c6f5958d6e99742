// Polls for something that another process does, such as releasing a lock.
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"

namespace lockstep {

// Returns whether the condition came to hold within the limit. It prints
// nothing and does not notice stop signals, so the limit must be short.
bool WaitUntil(absl::Duration limit, absl::FunctionRef<bool()> condition);

// For longer waits: after a second it prints "waiting for `what`" on stderr.
// Returns Aborted on a stop signal, and DeadlineExceeded after the limit.
absl::Status WaitWithNotice(std::string_view what, absl::Duration limit,
                            absl::FunctionRef<bool()> condition);

}  // namespace lockstep
