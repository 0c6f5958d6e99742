// The arithmetic of training on one worker: batches, gradients, updates, the
// metrics of each epoch, the learning rate's schedule and early stopping. It
// knows nothing of messages; worker/core/step_loop.h connects it to a cluster.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "common/nn/metrics.h"
#include "common/nn/replica.h"
#include "common/train/batch_feed.h"
#include "common/train/early_stopping.h"
#include "common/train/learning_rate_schedule.h"
#include "common/train/metric_sums.h"
#include "common/train/training_state.h"
#include "proto/model.pb.h"

namespace lockstep {

// Lets the caller follow a training step. Both are optional, and are called on
// the thread that called Trainer::Compute().
struct StepHooks {
  // Called during the backward pass, when the gradient is final from a given
  // position on. It may read that part of Trainer::gradient().
  graph::SumListener gradients_ready;
  // Called with true before rows are read, and with false afterwards.
  std::function<void(bool)> reading;
};

// One worker's copy of a run. It moves in rounds, each of which is a training
// step or a whole validation:
//
//   while (!Compute()) {
//     ...if awaits_statistics(), overwrite statistics(0) with the totals...
//   }
//   ...overwrite gradient(0), lists(0) and metric_sums(0) with the totals...
//   ApplyGradients();
//
// A worker that holds all lanes has the totals already. The trainer uses no
// clock, and only Compute() reads rows. Any call that returns a status fails if
// the device has failed. Not thread-safe.
class Trainer {
 public:
  // `device`, `rows` and `state` must outlive the trainer, which works on that
  // state in place. If it has no weights, it gets them from the job's seed.
  // Rows go through the model in chunks if training would otherwise take more
  // than `memory_bytes`.
  static absl::StatusOr<std::unique_ptr<Trainer>> Create(
      Device& device, const v1::JobSpec& job, const v1::Plan& plan,
      LaneRange held, LaneRows& rows, TrainingState& state,
      int64_t memory_bytes = std::numeric_limits<int64_t>::max());

  // Whether the current round is a validation.
  bool validating() const {
    return progress_.steps() ==
           (progress_.history_size() + 1) * steps_per_epoch_;
  }
  // Whether the last epoch has ended, or early stopping has fired.
  bool done() const;
  bool holds_all_lanes() const { return held_.count == plan_.lanes(); }
  // Whether a step calls StepHooks::gradients_ready between its kernels.
  bool calls_between_kernels() const { return replica_->calls_listener(); }
  // The subtrees of the lane tree that cover this worker's lanes.
  const std::vector<LaneRange>& subtrees() const {
    return replica_->subtrees();
  }

  // Works to the end of a batch or to its next exchange of statistics, and
  // returns whether that ends the round. It may wait for rows. If they cannot
  // be read, nothing has changed.
  absl::StatusOr<bool> Compute(const StepHooks& hooks = {});

  // Whether a step has stopped at an exchange, as one with batch normalization
  // does unless this worker holds all lanes. State() is then still that from
  // before the step.
  bool awaits_statistics() const { return replica_->awaits_statistics(); }
  // Whether that is the step's middle exchange.
  bool halfway() const {
    return awaits_statistics() &&
           replica_->stages_done() ==
               replica_->programs().training.stages() / 2;
  }
  // The exchange's partial sums over one of subtrees().
  absl::Span<float> statistics(size_t subtree) const;

  // The round's partial sums over one of subtrees(). The gradient is empty in a
  // validation, and on a worker that holds all lanes.
  absl::Span<float> gradient(size_t subtree) const;
  // The same for the sparse tables, whose lists have at most list_floats().
  absl::Span<RowList> lists(size_t subtree) const;
  int64_t list_floats() const;
  absl::Span<double> metric_sums(size_t subtree) {
    return round_sums_.subtree(subtree);
  }

  // Ends the round, which took `duration`. After a step it updates the weights,
  // and after an epoch's last round it adds the epoch to the history and checks
  // early stopping. Returns OutOfRange if training has diverged.
  absl::Status ApplyGradients(absl::Duration duration);

  // Its epoch_tally is out of date, except right after State().
  const v1::TrainingProgress& progress() const { return progress_; }
  // These cover the current epoch so far or, between epochs, the last one.
  double mean_loss() const { return mean_loss_; }
  double rows_per_second() const { return rows_per_second_; }

  // Brings the TrainingState up to the last ApplyGradients(), where it stays
  // until the next call that is not const. Returns OutOfRange if a weight is
  // not finite.
  //
  // A worker that holds all lanes updates its weights in Compute(), so it must
  // end a computed round before it calls this.
  absl::StatusOr<StateView> State();

 private:
  Trainer(Device& device, const v1::JobSpec& job, const v1::Plan& plan,
          const ModelGraph& model, LaneRange held, LaneRows& rows,
          TrainingState& state);

  // Fills the replica's next batch with the rows of `step`.
  absl::Status Stage(int64_t step, bool wait, const StepHooks& hooks);
  // Goes on to the step's next exchange, or to its end.
  absl::Status ComputeStep(const StepHooks& hooks);
  absl::Status AddBatchMetrics(const LaneLayout& layout);
  absl::Status FillRowsOfUnknownIds();
  absl::Status EndEpoch();
  absl::Status CheckEachOutputHadRows();
  void CheckEarlyStopping(const v1::EpochReport& epoch,
                          absl::Span<const float> weights);
  absl::Status Diverged(std::string_view what) const;
  absl::StatusOr<absl::Span<const float>> FiniteWeights();
  // The weights' moving average, or nothing if there is none yet.
  absl::StatusOr<absl::Span<const float>> Average();

  const v1::JobSpec job_;
  const v1::Plan plan_;
  const LaneRange held_;
  const int64_t steps_per_epoch_;
  const Metrics metrics_;
  std::vector<Parameter> id_tables_;  // Those that are trained.
  BatchFeed feed_;
  std::unique_ptr<Replica> replica_;

  TrainingState& state_;
  v1::TrainingProgress& progress_;  // The state's.
  EpochMetricSums epoch_sums_;
  // Whether the copy of `epoch_sums_` in `progress_` must be written again. A
  // restored copy is left as it is until a round ends, so that the state keeps
  // the digest under which it was stored.
  bool saved_sums_stale_;
  EarlyStopping early_stopping_;
  LearningRateSchedule schedule_;
  double mean_loss_ = 0;
  double rows_per_second_ = 0;

  // The round under way.
  int64_t staged_step_ = -1;
  int64_t validation_batch_ = 0;
  bool round_computed_ = false;
  double penalty_ = 0;  // The regularizers', before the step's update.
  RoundMetricSums round_sums_;
  absl::Span<float> gradients_;
  absl::Span<float> statistics_;
};

}  // namespace lockstep
