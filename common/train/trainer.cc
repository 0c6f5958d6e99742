#include "common/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/formats/version1.h"
#include "common/job/job_rules.h"
#include "common/job/metric_rules.h"
#include "common/model/architecture.h"
#include "common/model/model_outputs.h"
#include "common/model/objective.h"
#include "common/nn/unknown_ids.h"
#include "common/train/memory_estimate.h"
#include "glog/logging.h"

namespace lockstep {

absl::StatusOr<std::unique_ptr<Trainer>> Trainer::Create(
    Device& device, const v1::JobSpec& job, const v1::Plan& plan,
    LaneRange held, LaneRows& rows, TrainingState& state,
    int64_t memory_bytes) {
  ABSL_ASSIGN_OR_RETURN(const v1::JobSpec computed, JobOfRun(job, plan));
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(computed, plan.encoding()));
  const StepOptions step =
      TrainingOptions(job, plan, held.count < plan.lanes());
  const size_t weights = architecture.model.weight_count();
  const size_t slots = step.optimizer->slots * weights;
  if (state.weights.empty())
    state.weights = architecture.model.InitialWeights(job.seed());
  if (state.progress.steps() == 0) state.slots = FloatPages(slots);
  if (state.weights.size() != weights || state.slots.size() != slots) {
    return absl::InvalidArgumentError(
        "the state to start from does not fit the job's layers and optimizer");
  }
  ABSL_ASSIGN_OR_RETURN(const MemoryEstimate memory,
                        MemoryEstimate::Of(job, plan));
  auto trainer = absl::WrapUnique(
      new Trainer(device, job, plan, architecture.model, held, rows, state));
  const int64_t max_rows = trainer->feed_.max_rows();
  ABSL_ASSIGN_OR_RETURN(
      trainer->replica_,
      Replica::Create(
          device, architecture.model,
          {state.weights.span(), state.slots.span()},
          {step, max_rows, held, memory.WorkspaceBytes(held, memory_bytes)}));
  if (const int64_t rows_at_once = trainer->replica_->chunks().rows;
      rows_at_once < max_rows) {
    LOG(INFO) << "to save memory, a step takes its " << max_rows
              << " rows in chunks of " << rows_at_once;
  }
  return trainer;
}

Trainer::Trainer(Device& device, const v1::JobSpec& job, const v1::Plan& plan,
                 const ModelGraph& model, LaneRange held, LaneRows& rows,
                 TrainingState& state)
    : job_(job),
      plan_(plan),
      held_(held),
      steps_per_epoch_(StepsPerEpoch(job, plan.train_rows())),
      metrics_(MetricsOf(job, plan.encoding(), model)),
      feed_(job, plan, held, rows, &device),
      state_(state),
      progress_(state.progress),
      epoch_sums_(metrics_, progress_.epoch_tally()),
      saved_sums_stale_(progress_.epoch_tally().empty()),
      early_stopping_(job),
      schedule_(job_, steps_per_epoch_),
      round_sums_(metrics_, plan.lanes(), held) {
  for (const Parameter& parameter : model.parameters()) {
    if (!parameter.id_rows.empty() && parameter.trainable)
      id_tables_.push_back(parameter);
  }
  // Replaying the history restores the counters of early stopping and of the
  // schedule, so checkpoints need not store them.
  for (const v1::EpochReport& epoch : progress_.history()) {
    early_stopping_.Observe(epoch);
    schedule_.Observe(epoch);
  }
}

bool Trainer::done() const {
  return progress_.stopped_early() || progress_.history_size() >= job_.epochs();
}

absl::StatusOr<bool> Trainer::Compute(const StepHooks& hooks) {
  CHECK(!done() && !round_computed_);
  if (validation_batch_ == 0) round_sums_.Clear();
  gradients_ = {};
  if (validating()) {
    ABSL_ASSIGN_OR_RETURN(
        const LaneLayout layout,
        feed_.FillValidation(progress_.history_size(), validation_batch_,
                             replica_->NextBatch()));
    replica_->Stage(layout.rows());
    replica_->Evaluate(layout);
    ABSL_RETURN_IF_ERROR(AddBatchMetrics(layout));
    if (++validation_batch_ < feed_.validation_batches()) return false;
    validation_batch_ = 0;
  } else {
    ABSL_RETURN_IF_ERROR(ComputeStep(hooks));
    if (awaits_statistics()) return false;
  }
  round_sums_.Finish(validating()
                         ? plan_.validation_rows()
                         : std::min(job_.batch_size(), plan_.train_rows()));
  round_computed_ = true;
  return true;
}

absl::Status Trainer::Stage(int64_t step, bool wait, const StepHooks& hooks) {
  if (hooks.reading) hooks.reading(true);
  const absl::StatusOr<bool> filled =
      feed_.FillTraining(step, wait, replica_->NextBatch());
  if (hooks.reading) hooks.reading(false);
  if (!filled.ok() || !*filled) return filled.status();
  replica_->Stage(feed_.TrainingLayout(step).rows());
  staged_step_ = step;
  return absl::OkStatus();
}

absl::Status Trainer::ComputeStep(const StepHooks& hooks) {
  const int64_t step = progress_.steps();
  const LaneLayout layout = feed_.TrainingLayout(step);
  if (!holds_all_lanes()) gradients_ = replica_->gradients();
  const graph::SumListener* const listener =
      hooks.gradients_ready && !holds_all_lanes() ? &hooks.gradients_ready
                                                  : nullptr;
  if (awaits_statistics()) {
    replica_->Resume(listener);
  } else {
    if (staged_step_ != step)
      ABSL_RETURN_IF_ERROR(Stage(step, /*wait=*/true, hooks));
    ABSL_ASSIGN_OR_RETURN(penalty_, replica_->Penalty());
    replica_->ForwardBackward(layout, listener);
  }
  if (awaits_statistics()) {
    ABSL_ASSIGN_OR_RETURN(statistics_, replica_->ReadStatistics());
    return absl::OkStatus();
  }
  // A lone worker's gradient is already the total. Updating now lets a GPU go
  // on without waiting for the host.
  if (holds_all_lanes()) replica_->Update(step + 1, schedule_.Factor(step));
  // Stage the next batch while a GPU is still computing this one. After an
  // epoch's last step, the validation needs that buffer.
  if ((step + 1) % steps_per_epoch_ != 0)
    ABSL_RETURN_IF_ERROR(Stage(step + 1, /*wait=*/false, hooks));
  ABSL_RETURN_IF_ERROR(AddBatchMetrics(layout));
  return holds_all_lanes() ? absl::OkStatus()
                           : replica_->ReadGradients().status();
}

absl::Status Trainer::AddBatchMetrics(const LaneLayout& layout) {
  ABSL_ASSIGN_OR_RETURN(const Scores scores, replica_->Finish());
  round_sums_.Add(scores, layout);
  return absl::OkStatus();
}

absl::Span<float> Trainer::statistics(size_t subtree) const {
  CHECK(awaits_statistics());
  const size_t size = statistics_.size() / subtrees().size();
  return statistics_.subspan(subtree * size, size);
}

absl::Span<float> Trainer::gradient(size_t subtree) const {
  const size_t size = gradients_.size() / subtrees().size();
  return gradients_.subspan(subtree * size, size);
}

absl::Span<RowList> Trainer::lists(size_t subtree) const {
  if (validating() || holds_all_lanes()) return {};
  return replica_->lists(subtree);
}

int64_t Trainer::list_floats() const {
  if (lists(0).empty()) return 0;
  return replica_->programs().ListFloats(job_.batch_size());
}

absl::Status Trainer::ApplyGradients(absl::Duration duration) {
  CHECK(round_computed_);
  round_computed_ = false;
  saved_sums_stale_ = true;
  const double loss = metrics_.MeanLoss(round_sums_.sums());
  if (validating())
    return std::isfinite(loss) ? EndEpoch() : Diverged("the validation loss");

  progress_.set_steps(progress_.steps() + 1);
  if (!std::isfinite(loss)) return Diverged("the loss");
  if (!holds_all_lanes()) {
    replica_->SetGradient();
    replica_->Update(progress_.steps(),
                     schedule_.Factor(progress_.steps() - 1));
  }
  Metrics::AddPenalty(penalty_, round_sums_.sums());
  epoch_sums_.Add(round_sums_);
  const absl::Span<const double> epoch = epoch_sums_.sums();
  progress_.set_epoch_seconds(progress_.epoch_seconds() +
                              absl::ToDoubleSeconds(duration));
  mean_loss_ = metrics_.MeanLoss(epoch);
  rows_per_second_ = progress_.epoch_seconds() > 0
                         ? Metrics::Rows(epoch) / progress_.epoch_seconds()
                         : 0;
  if (!validating()) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(FillRowsOfUnknownIds());
  return plan_.validation_rows() == 0 ? EndEpoch() : absl::OkStatus();
}

absl::Status Trainer::FillRowsOfUnknownIds() {
  if (id_tables_.empty()) return absl::OkStatus();
  const int64_t steps = progress_.steps();
  const int64_t pass = StepsPerPass(job_, plan_.train_rows());
  const Optimizer& optimizer = replica_->optimizer();
  return replica_->EditWeights([&](absl::Span<float> weights) {
    for (const Parameter& table : id_tables_) {
      UntrainedRows history = {static_cast<uint64_t>(job_.seed())};
      // After the first pass's fill, no row has its first values any more.
      if (optimizer.Decays(table) && !table.lazy &&
          steps - steps_per_epoch_ < pass)
        history.decays = steps;
      for (int64_t step = 0; step < history.decays; ++step) {
        const auto rates = optimizer.Rates(step + 1, schedule_.Factor(step));
        history.kept *=
            1 - double{rates[optimizer.FirstRate(table) + Optimizer::kDecay]} *
                    table.learning_rate_factor;
      }
      FillUnknownRows(table, history, /*saw_every_row=*/steps >= pass,
                      weights.subspan(table.offset, ElementCount(table.shape)));
    }
  });
}

absl::Status Trainer::EndEpoch() {
  ABSL_ASSIGN_OR_RETURN(const auto weights, FiniteWeights());
  ABSL_RETURN_IF_ERROR(CheckEachOutputHadRows());
  const absl::Span<const double> epoch = epoch_sums_.sums();
  v1::EpochReport& report = *progress_.add_history();
  report.set_epoch(progress_.history_size());
  report.set_steps(progress_.steps());
  report.set_rows(static_cast<int64_t>(Metrics::Rows(epoch)));
  report.set_seconds(progress_.epoch_seconds());
  report.set_learning_rate(replica_->optimizer().LearningRate(
      progress_.steps(), schedule_.Factor(progress_.steps() - 1)));
  AppendMetrics(epoch_sums_.Read(), "", *report.mutable_metrics());
  if (plan_.validation_rows() > 0) {
    ABSL_ASSIGN_OR_RETURN(const double penalty,
                          replica_->Penalty(/*of_average=*/true));
    Metrics::AddPenalty(penalty, round_sums_.sums());
    AppendMetrics(round_sums_.Read(), "val_", *report.mutable_metrics());
  }
  mean_loss_ = metrics_.MeanLoss(epoch);
  epoch_sums_.Clear();
  progress_.clear_epoch_seconds();
  schedule_.Observe(report);
  ABSL_ASSIGN_OR_RETURN(const auto average, Average());
  CheckEarlyStopping(report, average.empty() ? weights : average);
  return absl::OkStatus();
}

// The first pass cannot tell: it does not count each output's rows after the
// validation split, or its windows.
absl::Status Trainer::CheckEachOutputHadRows() {
  const bool saw_every_row =
      progress_.history().empty() &&
      steps_per_epoch_ >= StepsPerPass(job_, plan_.train_rows());
  if (plan_.validation_rows() > 0 && !metrics_.HasLabels(round_sums_.sums()))
    return AllPaddingError("data.validation");
  const std::vector<JobOutput> outputs = OutputsOf(job_);
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if (saw_every_row && metrics_.RowsOf(i, epoch_sums_.sums()) == 0) {
      return BadInput(
          "outputs[%d]: no training %s has all its labels, so it would learn "
          "nothing; label more rows, or remove this output",
          i, ExampleName(job_));
    }
    if (saw_every_row && !metrics_.HasLabels(i, epoch_sums_.sums()))
      return AllPaddingError(outputs[i].Key("label"));
    if (plan_.validation_rows() > 0 &&
        !metrics_.HasLabels(i, round_sums_.sums()))
      ABSL_RETURN_IF_ERROR(CheckValidationIsNotMonitored(job_, i));
  }
  return absl::OkStatus();
}

void Trainer::CheckEarlyStopping(const v1::EpochReport& epoch,
                                 absl::Span<const float> weights) {
  if (early_stopping_.Observe(epoch)) {
    FloatPages& best = state_.best_weights;
    if (best.empty()) best = FloatPages(weights.size());
    std::ranges::copy(weights, best.data());
  }
  progress_.set_kept_epoch(early_stopping_.kept_epoch());
  // This makes done() true, which ends the worker's step loop.
  progress_.set_stopped_early(early_stopping_.stopped());
}

// Checking the loss is not enough: a ReLU can hide a NaN from it, and the last
// update comes after the last loss.
absl::StatusOr<absl::Span<const float>> Trainer::FiniteWeights() {
  ABSL_ASSIGN_OR_RETURN(const auto weights, replica_->ReadWeights());
  if (!AllFinite(weights)) return Diverged("a weight");
  return weights;
}

absl::StatusOr<absl::Span<const float>> Trainer::Average() {
  if (progress_.steps() == 0) return absl::Span<const float>();
  return replica_->ReadAverage();
}

absl::Status Trainer::Diverged(std::string_view what) const {
  return absl::OutOfRangeError(absl::StrFormat(
      "%s became NaN or infinite at step %d, in epoch %d; lower the learning "
      "rate, and look for extreme or unscaled values in the data%s",
      what, progress_.steps(), progress_.history_size() + 1,
      GraphOfLoss(job_) != nullptr ? ", and for an index that is out of range "
                                     "or an integer above 16,777,216"
                                   : ""));
}

absl::StatusOr<StateView> Trainer::State() {
  // Its weights would be one step ahead of its progress.
  CHECK(!(round_computed_ && holds_all_lanes()));
  ABSL_RETURN_IF_ERROR(FiniteWeights().status());
  ABSL_RETURN_IF_ERROR(replica_->ReadSlots().status());
  if (std::exchange(saved_sums_stale_, false)) {
    const std::vector<double> saved = epoch_sums_.Save();
    progress_.mutable_epoch_tally()->Assign(saved.begin(), saved.end());
  }
  state_.averaged = progress_.steps() > 0 && replica_->optimizer().average;
  return state_.view();
}

}  // namespace lockstep
