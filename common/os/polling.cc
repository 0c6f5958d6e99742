#include "common/os/polling.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/os/signals.h"

namespace lockstep {

bool WaitUntil(absl::Duration limit, absl::FunctionRef<bool()> condition) {
  const absl::Time start = absl::Now();
  while (!condition()) {
    const absl::Duration waited = absl::Now() - start;
    if (waited >= limit) return false;
    // A short wait ends promptly, and a long one costs little.
    absl::SleepFor(
        std::clamp(waited / 50, absl::Milliseconds(1), absl::Milliseconds(50)));
  }
  return true;
}

absl::Status WaitWithNotice(std::string_view what, absl::Duration limit,
                            absl::FunctionRef<bool()> condition) {
  constexpr absl::Duration kSilence = absl::Seconds(1);
  bool stopped = false;
  const auto over = [&] {
    if (condition()) return true;
    stopped = WaitForStopSignal(absl::ZeroDuration());
    return stopped;
  };
  if (!WaitUntil(kSilence, over)) {
    std::cerr << absl::StrCat("waiting for ", what, "\n");
    if (!WaitUntil(limit - kSilence, over)) {
      return absl::DeadlineExceededError(absl::StrCat(
          "waited ", absl::FormatDuration(limit), " in vain for ", what));
    }
  }
  return stopped ? absl::AbortedError(
                       absl::StrCat("interrupted while waiting for ", what))
                 : absl::OkStatus();
}

}  // namespace lockstep
