#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "common/formats/checkpoint_file.h"
#include "common/nn/metrics.h"
#include "common/nn/replica.h"
#include "common/train/batch_feed.h"
#include "common/train/early_stopping.h"
#include "common/train/metric_sums.h"
#include "common/train/schedule.h"
#include "proto/model.pb.h"

namespace lockstep::worker {

// Lets the caller follow a training step. Both are optional.
struct StepHooks {
  // May read that part of Trainer::gradient().
  GradientListener gradients_ready;
  // Called with true before rows are read, and with false afterwards.
  std::function<void(bool)> reading;
};

// One worker's copy of a run. It moves in rounds, each a step or a whole
// validation, and knows nothing of how a round's sums cross the cluster:
//
//   while (!Compute()) {}
//   ...overwrite the first subtree's gradient and tally with the sums...
//   Absorb();
//
// With all lanes held, they already are the sums. Uses no clock, and
// reads only through its LaneRows.
class Trainer {
 public:
  // The device must outlive the trainer. A `state` without weights starts from
  // the job's seed.
  static absl::StatusOr<std::unique_ptr<Trainer>> Create(
      Device& device, const v1::JobSpec& job, const v1::Plan& plan,
      LaneRange held, std::unique_ptr<LaneRows> rows,
      const TrainingState& state);

  bool validating() const {
    return progress_.steps() ==
           (progress_.history_size() + 1) * steps_per_epoch_;
  }
  bool done() const;
  bool holds_all_lanes() const { return held_.count == plan_.lanes(); }
  const std::vector<LaneRange>& subtrees() const {
    return replica_->subtrees();
  }

  // Works through one batch. Returns whether that completes the round's part.
  // If the rows cannot be had, nothing has changed.
  absl::StatusOr<bool> Compute(const StepHooks& hooks = {});

  // The part for one of subtrees(). A validation has no gradient.
  absl::Span<float> gradient(size_t subtree) const;
  absl::Span<double> tally(size_t subtree) { return round_.tally(subtree); }

  // Ends the round, which took `duration`. Fails if training has diverged.
  absl::Status Absorb(absl::Duration duration);

  // Only State() brings its epoch_tally up to date.
  const v1::TrainingProgress& progress() const { return progress_; }
  // Of the current epoch so far, or else of the last.
  double mean_loss() const { return mean_loss_; }
  double rows_per_second() const { return rows_per_second_; }

  // As of the last round that was absorbed, so with all lanes held not between
  // Compute() and Absorb(). It lasts until the next call. Fails if a weight is
  // not finite.
  absl::StatusOr<StateView> State();

  // Leaves the trainer unusable.
  std::unique_ptr<LaneRows> TakeRows() { return feed_.TakeRows(); }

 private:
  Trainer(const v1::JobSpec& job, const v1::Plan& plan, LaneRange held,
          std::unique_ptr<LaneRows> rows, const TrainingState& state);

  absl::Status Stage(int64_t step, bool wait, const StepHooks& hooks);
  absl::Status ComputeStep(const StepHooks& hooks);
  absl::Status TallyBatch(const LaneLayout& layout);
  absl::Status EndEpoch();
  absl::Status Diverged(std::string_view what) const;
  absl::StatusOr<absl::Span<const float>> FiniteWeights();

  const v1::JobSpec job_;
  const v1::Plan plan_;
  const LaneRange held_;
  const int64_t steps_per_epoch_;
  const Metrics metrics_;
  BatchFeed feed_;
  std::unique_ptr<Replica> replica_;

  v1::TrainingProgress progress_;
  EpochTally epoch_;
  // A stored tally stays as it is until a round ends, since its digest does.
  bool tally_changed_;
  EarlyStopping early_stopping_;
  Schedule schedule_;
  std::vector<float> kept_weights_;
  double mean_loss_ = 0;
  double rows_per_second_ = 0;

  // The round under way.
  int64_t staged_step_ = -1;
  int64_t validation_batch_ = 0;
  RoundTally round_;
  absl::Span<float> gradients_;
};

}  // namespace lockstep::worker
