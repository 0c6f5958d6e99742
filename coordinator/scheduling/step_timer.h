// Adds up the timings that workers send (v1::Pace) until they cover enough
// steps to be a measurement of the present assignment of lanes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>

#include "coordinator/state/effects.h"

namespace lockstep::coordinator {

// A measurement covers at least this many seconds and steps. If steps are very
// slow, the longer time is enough by itself.
inline constexpr double kWindowSeconds = 1;
inline constexpr int kWindowSteps = 3;
inline constexpr double kLongWindowSeconds = 10;

// Where the seconds of some steps went.
struct StepTimes {
  void Add(const v1::Pace& pace) {
    steps += pace.steps();
    reading += pace.reading_seconds();
    computing += pace.computing_seconds();
    waiting += pace.waiting_seconds();
  }
  double busy() const { return reading + computing; }
  double all() const { return busy() + waiting; }
  bool fills_window() const {
    return all() >=
           (steps >= kWindowSteps ? kWindowSeconds : kLongWindowSeconds);
  }

  int64_t steps = 0;
  double reading = 0;
  double computing = 0;
  double waiting = 0;
};

class StepTimer {
 public:
  using Window = std::map<WorkerId, StepTimes>;

  // Returns whether `pace` completes a measurement of that many `workers`.
  bool Add(WorkerId worker, const v1::Pace& pace, size_t workers) {
    total_.Add(pace);
    StepTimes& times = window_[worker];
    const bool was_full = times.fills_window();
    times.Add(pace);
    return !was_full && times.fills_window() && ++full_ == workers;
  }

  // Returns the measurement, and starts the next.
  Window TakeWindow() {
    full_ = 0;
    return std::exchange(window_, {});
  }

  // Covers all workers and all measurements.
  const StepTimes& total() const { return total_; }

 private:
  Window window_;
  size_t full_ = 0;  // How many workers have filled the window.
  StepTimes total_;
};

}  // namespace lockstep::coordinator
