#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "common/base/lanes.h"
#include "coordinator/state/effects.h"
#include "proto/client.pb.h"
#include "proto/worker.pb.h"

namespace lockstep::coordinator {

// How many lanes each worker holds. One that holds none is left out.
using Deal = std::map<WorkerId, int>;

// Looks for the fastest deal of one run's lanes. The workers' own timings
// suggest what to try, but only a deal's measured step decides, because workers
// that share cores, memory or a network defeat any forecast.
class Placement {
 public:
  struct Offer {
    // Of workers that are equally fast, the first are preferred.
    std::vector<WorkerId> workers;
    int lanes = 1;
    bool pinned = false;  // Whether each must get a lane.
  };

  Deal Choose(const Offer& offer) const;

  // Training goes on under `deal`, having stood still since `halted`.
  void Begin(const Deal& deal, absl::Duration halted);
  // Returns whether a measurement is complete, which calls for Review().
  bool Observe(WorkerId worker, const v1::Pace& pace, absl::Duration now);
  // Returns whether Choose() now gives another deal, which is worth a halt.
  bool Review(const Offer& offer, int64_t steps_left, absl::Duration now);

  // A worker has failed, perhaps for want of memory. Returns whether that was
  // in a trial of more lanes, which is then given up for good.
  bool AbandonTrial();

  // No deal gives these workers more lanes, if the others can hold the rest.
  void Limit(const std::map<WorkerId, int>& lanes) { limits_ = lanes; }

  bool has_measured() const { return !tried_.empty(); }
  void Describe(bool pinned, v1::Placement& view) const;

 private:
  struct Sums {
    void Add(const v1::Pace& pace);
    double busy() const { return reading + computing; }
    double all() const { return busy() + waiting; }
    bool suffices() const;

    int64_t steps = 0;
    double reading = 0;
    double computing = 0;
    double waiting = 0;
  };

  // Seconds for one lane, with a guess for workers that were never measured.
  std::vector<double> LaneCosts(absl::Span<const WorkerId> workers) const;
  Deal Balance(absl::Span<const WorkerId> workers, int lanes,
               bool pinned) const;
  double Forecast(const Deal& deal) const;
  void Record(absl::Duration now);
  std::vector<Deal> Candidates(const Offer& offer, const Deal& best) const;
  bool IsUnexplored(const Deal& deal) const;
  bool Exceeds(WorkerId worker, int lanes) const;
  bool Exceeds(const Deal& deal) const;

  std::map<WorkerId, double> lane_costs_;
  double exchange_cost_ = 0;      // Seconds that a step with peers adds.
  std::map<Deal, double> tried_;  // Seconds for a step.
  std::optional<absl::Duration> tried_since_;
  int surprises_ = 0;
  double trained_seconds_ = 0;
  double trial_seconds_ = 0;
  double change_seconds_ = 0;  // From a halt until steps are taken again.

  Deal current_;
  Deal wanted_;
  std::optional<Deal> before_trial_;  // Set while one is under way.
  int too_many_lanes_ = kMaxLanes + 1;
  std::map<WorkerId, int> limits_;
  std::optional<absl::Duration> halted_;
  std::map<WorkerId, Sums> window_;
  size_t sufficient_ = 0;
  Sums total_;
};

}  // namespace lockstep::coordinator
