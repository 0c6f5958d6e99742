// Predicts how long a step takes under a given assignment of lanes, from what a
// lane has cost on each worker. Placement uses it to choose what to try.
#pragma once

#include <map>
#include <vector>

#include "absl/types/span.h"
#include "coordinator/state/effects.h"

namespace lockstep::coordinator {

// How many lanes each worker holds. A worker that holds none is left out.
using LaneAssignment = std::map<WorkerId, int>;

// The most lanes that some workers can hold. Any other can hold all.
using LaneLimits = std::map<WorkerId, int>;
bool Exceeds(const LaneAssignment& assignment, const LaneLimits& limits);

// All times are in seconds.
class StepModel {
 public:
  void SetLaneCost(WorkerId worker, double seconds) {
    lane_costs_[worker] = seconds;
  }
  // The time that exchanging sums adds to a step with two or more workers.
  void SetExchangeCost(double seconds) { exchange_cost_ = seconds; }
  // Forgets the costs of the workers that `assignment` leaves out.
  void KeepOnly(const LaneAssignment& assignment);

  bool HasMeasured(WorkerId worker) const {
    return lane_costs_.contains(worker);
  }
  // A worker that was never measured is assumed to have the median cost.
  std::vector<double> LaneCosts(absl::Span<const WorkerId> workers) const;

  double Forecast(const LaneAssignment& assignment) const;

  // Gives each lane in turn to the worker that would finish it first, and to
  // the earlier of two that tie. With `use_all`, each worker first gets one. A
  // limit is passed only if no other worker has room.
  LaneAssignment Balance(absl::Span<const WorkerId> workers, int lanes,
                         bool use_all, const LaneLimits& limits) const;

 private:
  std::map<WorkerId, double> lane_costs_;
  double exchange_cost_ = 0;
};

}  // namespace lockstep::coordinator
