// The clock and the dice of a simulation, which a seed makes repeatable.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "absl/time/time.h"
#include "common/base/random.h"

namespace lockstep::simulation {

// Time passes only from one event to the next, so nothing ever sleeps.
class Timeline {
 public:
  explicit Timeline(uint64_t seed) : random_(seed, Random::kShuffle) {}

  absl::Time now() const { return now_; }

  // Events at one time happen in the order in which they were added.
  void At(absl::Time time, std::function<void()> event) {
    events_.emplace(time, std::move(event));
  }
  void After(absl::Duration delay, std::function<void()> event) {
    At(now_ + delay, std::move(event));
  }
  void Every(absl::Duration period, const std::function<void()>& event) {
    After(period, [this, period, event] {
      event();
      Every(period, event);
    });
  }

  void RunNextEvent() {
    const auto next = events_.extract(events_.begin());
    now_ = next.key();
    next.mapped()();
  }

  int Below(int bound) {
    return static_cast<int>(random_.Below(draws_++, bound));
  }
  bool OneIn(int odds) { return odds > 0 && Below(odds) == 0; }
  absl::Duration UpTo(int milliseconds) {
    return absl::Milliseconds(1 + Below(milliseconds));
  }

 private:
  const Random random_;
  uint64_t draws_ = 0;
  absl::Time now_ = absl::FromUnixSeconds(1'000'000);
  std::multimap<absl::Time, std::function<void()>> events_;
};

}  // namespace lockstep::simulation
