// Searches for the fastest assignment of one run's lanes to its workers.
//
// More workers are not always faster, since they may share cores, memory or a
// slow network, and no forecast sees that. So forecasts (step_model.h) only
// suggest a *trial*: the run trains under another assignment for a moment, and
// the measured step time decides. Each change costs a halt, so trials get only
// a small share of the run's time. No assignment changes a bit of the result.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "common/base/lanes.h"
#include "coordinator/scheduling/step_model.h"
#include "coordinator/scheduling/step_timer.h"
#include "proto/client.pb.h"

namespace lockstep::coordinator {

// The calls go in a cycle: Choose, Begin, and then Observe and Review until
// Review asks for a change or the generation ends for another reason.
class Placement {
 public:
  // The workers that are available, and the lanes to give them.
  struct Offer {
    // Among workers that are equally fast, the first are preferred.
    std::vector<WorkerId> workers;
    int lanes = 1;
    bool pinned = false;  // Whether each must get a lane.
  };

  // Returns what Review() last asked for if the offer allows it, and otherwise
  // the assignment with the best forecast. The offer must have a worker.
  LaneAssignment Choose(const Offer& offer) const;

  // Training goes on under `assignment`, having stood still since `halted`.
  void Begin(const LaneAssignment& assignment, absl::Duration halted);
  // Returns whether a measurement is complete, which calls for Review().
  bool Observe(WorkerId worker, const v1::Pace& pace, absl::Duration now);
  // Returns whether Choose() now gives another assignment that is worth a halt.
  bool Review(const Offer& offer, int64_t steps_left, absl::Duration now);

  // A worker has failed, perhaps for lack of memory. Returns whether that was
  // in a trial of more lanes, which is then given up for good.
  bool AbandonTrial();

  // No assignment passes these limits, if other workers can hold the rest.
  void Limit(const LaneLimits& limits) { limits_ = limits; }

  bool has_measured() const { return !measured_.empty(); }
  void Describe(bool pinned, v1::Placement& view) const;

 private:
  void Record(const StepTimer::Window& window, absl::Duration now);
  LaneAssignment BestMeasured(const Offer& offer, int64_t steps_left) const;
  std::optional<LaneAssignment> ChooseTrial(const Offer& offer,
                                            const LaneAssignment& best,
                                            int64_t steps_left);
  std::vector<LaneAssignment> Candidates(const Offer& offer,
                                         const LaneAssignment& best) const;

  // What has been measured.
  StepTimer timer_;
  StepModel model_;
  std::map<LaneAssignment, double> measured_;  // Seconds for a step.
  std::optional<absl::Duration> measured_since_;
  int surprises_ = 0;  // Measurements in a row that were far from the last.

  // What trials cost, and what they may cost.
  double trained_seconds_ = 0;
  double trial_seconds_ = 0;
  double change_seconds_ = 0;  // From a halt until steps are taken again.
  std::optional<absl::Duration> halted_;

  LaneAssignment current_;
  LaneAssignment wanted_;
  std::optional<LaneAssignment> before_trial_;  // Set while one is under way.
  int too_many_lanes_ = kMaxLanes + 1;          // For one worker in a trial.
  LaneLimits limits_;
};

}  // namespace lockstep::coordinator
