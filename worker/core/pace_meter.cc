#include "worker/core/pace_meter.h"

#include <algorithm>
#include <utility>

namespace lockstep::worker {

std::optional<v1::Pace> PaceMeter::EndRound(bool was_step,
                                            absl::Duration duration) {
  constexpr absl::Duration kInterval = absl::Milliseconds(250);
  const absl::Duration working =
      duration - std::min(std::exchange(waiting_, {}), duration);
  const absl::Duration reading = std::min(std::exchange(reading_, {}), working);
  if (!was_step || ++steps_ == 1) return std::nullopt;
  pace_.set_steps(pace_.steps() + 1);
  pace_.set_reading_seconds(pace_.reading_seconds() +
                            absl::ToDoubleSeconds(reading));
  pace_.set_computing_seconds(pace_.computing_seconds() +
                              absl::ToDoubleSeconds(working - reading));
  pace_.set_waiting_seconds(pace_.waiting_seconds() +
                            absl::ToDoubleSeconds(duration - working));
  unreported_ += duration;
  // The first Pace goes out at once. Its arrival tells the coordinator how long
  // the generation took to start.
  if (unreported_ < kInterval && steps_ > 2) return std::nullopt;
  unreported_ = {};
  return std::exchange(pace_, {});
}

}  // namespace lockstep::worker
