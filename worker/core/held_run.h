// What a worker keeps of a run from one generation to the next. Keeping it is
// what makes recovery cheap: a worker that survives a failure goes on from its
// own state and rows, and the leader of a first pass from its own results.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/lanes.h"
#include "common/train/training_state.h"
#include "proto/worker.pb.h"
#include "worker/core/effects.h"
#include "worker/core/first_pass.h"

namespace lockstep::worker {

inline LaneRange LanesOf(const v1::TrainOrder& order) {
  return {order.first_lane(), order.lane_count()};
}

// The holder of lane 0 reports progress and sends the checkpoints.
inline bool IsLeader(const v1::TrainOrder& order) {
  return order.first_lane() == 0;
}

// It holds either a first pass or a run in training, and never both. The rows
// and the files are not in here, but it decides when they are released.
class HeldRun {
 public:
  // The last TrainOrder, or an empty one.
  const v1::TrainOrder& order() const { return order_; }

  // Its encoding, for the vocabularies to be attached.
  v1::Encoding& encoding() {
    return *order_.mutable_plan()->mutable_encoding();
  }

  // The worker's one copy. While there is a Trainer, that works on it.
  TrainingState& state() { return state_; }
  // Until its first step, a run can start again from its seed or its model.
  bool has_trained() const { return state_.progress.steps() > 0; }

  // Takes on `order`, and keeps only what is still good for it. Fails if its
  // lanes make no sense, or if it counts on a state that is no longer here.
  absl::Status Accept(const v1::TrainOrder& order, Effects& effects);
  // Takes on a first pass, and keeps its results if it is the one under way.
  // `max_tasks` is how many of its tasks this worker can do at once.
  void Accept(const v1::PlanOrder& order, int max_tasks, FilePacing pacing,
              Effects& effects);
  // Requires that the last order was a PlanOrder.
  FirstPassLeader& first_pass_leader();
  const FirstPassLeader& first_pass_leader() const;

  // Releases everything.
  void Forget(Effects& effects);

 private:
  struct FirstPass {
    uint64_t lineage = 0;
    // It stays unused on a worker that only ever helps.
    FirstPassLeader leader;
  };

  v1::TrainOrder order_;
  TrainingState state_;
  std::optional<FirstPass> first_pass_;
};

}  // namespace lockstep::worker
