#include "coordinator/state/worker_table.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/base/numerics_version.h"

namespace lockstep::coordinator {

std::string Worker::SetAsideReason() const {
  if (diverged)
    return "diverged from the others; check its hardware, then restart it";
  if (leaving) return "is stopping";
  return stuck.empty() ? fault : stuck;
}

int CountUsable(const WorkerTable& workers) {
  return std::ranges::count_if(
      workers, [](const auto& entry) { return entry.second.usable(); });
}

absl::Status CheckHello(const v1::Hello& hello) {
  if (hello.protocol_version() == kProtocolVersion &&
      hello.numerics_version() == kNumericsVersion)
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrFormat("the worker has protocol %d and numerics %d, the "
                      "coordinator %d and %d; run the same release on both",
                      hello.protocol_version(), hello.numerics_version(),
                      kProtocolVersion, kNumericsVersion));
}

std::string WhyStuck(const v1::Heartbeat& heartbeat,
                     const CoreOptions& options) {
  const double limit = absl::ToDoubleSeconds(options.stall_limit);
  if (heartbeat.blocked_seconds() > limit) {
    return absl::StrFormat(
        "answers, but has made no progress and used no CPU for %.0f s",
        heartbeat.blocked_seconds());
  }
  if (heartbeat.busy_seconds() > 60 * limit) {
    return absl::StrFormat("answers, but has made no progress for %.0f s",
                           heartbeat.busy_seconds());
  }
  return "";
}

}  // namespace lockstep::coordinator
