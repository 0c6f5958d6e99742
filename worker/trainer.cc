#include "worker/trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/data/row_encoder.h"
#include "common/job/job_rules.h"
#include "common/kernels/lane_tree.h"
#include "common/model/architecture.h"
#include "common/model/model_file.h"
#include "common/model/objective.h"
#include "common/nn/digest.h"

namespace lockstep::worker {

absl::StatusOr<std::unique_ptr<Trainer>> Trainer::Create(
    Device& device, const v1::JobSpec& job, const v1::Plan& plan,
    LaneRange held, std::vector<LaneRows> rows) {
  ABSL_ASSIGN_OR_RETURN(Architecture architecture,
                        BuildArchitecture(job, EncodedWidth(plan.encoding())));
  const std::vector<float> weights =
      architecture.network.InitialWeights(job.seed());
  auto trainer =
      absl::WrapUnique(new Trainer(job, plan, held, std::move(rows)));
  ABSL_ASSIGN_OR_RETURN(
      trainer->replica_,
      Replica::Create(
          device, std::move(architecture.network), weights,
          {LossOf(job), trainer->feed_.max_rows(), OptimizerOf(job), held}));
  return trainer;
}

Trainer::Trainer(const v1::JobSpec& job, const v1::Plan& plan, LaneRange held,
                 std::vector<LaneRows> rows)
    : job_(job),
      plan_(plan),
      held_(held),
      steps_per_epoch_(StepsPerEpoch(job, plan.train_rows())),
      metrics_(MetricsOf(job, plan.encoding().label())),
      feed_(job, plan, held, std::move(rows)),
      epoch_tally_(metrics_.tally_size()),
      early_stopping_(job),
      lane_tallies_(held.count * metrics_.tally_size()) {}

bool Trainer::done() const {
  return early_stopping_.stopped() || std::ssize(history_) >= job_.epochs();
}

absl::StatusOr<bool> Trainer::Compute() {
  if (validation_batch_ == 0) std::ranges::fill(lane_tallies_, 0);
  gradients_ = {};
  if (validating()) {
    const LaneLayout layout =
        feed_.FillValidation(validation_batch_, replica_->NextBatch());
    replica_->Stage(layout.rows());
    replica_->Evaluate();
    ABSL_RETURN_IF_ERROR(TallyBatch(layout));
    if (++validation_batch_ < feed_.validation_batches()) return false;
    validation_batch_ = 0;
  } else {
    ABSL_RETURN_IF_ERROR(ComputeStep());
  }
  AddLaneTallies();
  return true;
}

void Trainer::Stage(int64_t step) {
  feed_.FillTraining(step, replica_->NextBatch());
  replica_->Stage(feed_.TrainingLayout(step).rows());
  staged_step_ = step;
}

absl::Status Trainer::ComputeStep() {
  if (staged_step_ != steps_) Stage(steps_);
  const LaneLayout layout = feed_.TrainingLayout(steps_);
  replica_->Differentiate(layout);
  if (holds_all_lanes()) replica_->Update(steps_ + 1);
  // A GPU is still computing. After an epoch's last step the slot is
  // validation's.
  if ((steps_ + 1) % steps_per_epoch_ != 0) Stage(steps_ + 1);
  ABSL_RETURN_IF_ERROR(TallyBatch(layout));
  if (!holds_all_lanes()) {
    ABSL_ASSIGN_OR_RETURN(gradients_, replica_->ReadGradients());
  }
  return absl::OkStatus();
}

absl::Status Trainer::TallyBatch(const LaneLayout& layout) {
  ABSL_ASSIGN_OR_RETURN(const Scores scores, replica_->Finish());
  for (int lane = held_.first; lane < held_.end(); ++lane)
    metrics_.Add(scores, layout.Start(lane), layout.Start(lane + 1),
                 LaneTally(lane));
  return absl::OkStatus();
}

absl::Span<double> Trainer::LaneTally(int lane) {
  return absl::MakeSpan(lane_tallies_)
      .subspan((lane - held_.first) * epoch_tally_.size(), epoch_tally_.size());
}

void Trainer::AddLaneTallies() {
  absl::InlinedVector<SubtreeSum<double>, 16> sums;
  for (int lane = held_.first; lane < held_.end(); ++lane)
    sums.push_back({{lane, 1}, LaneTally(lane).data()});
  AddSiblings(absl::MakeSpan(sums), epoch_tally_.size());
}

absl::Span<float> Trainer::gradient(size_t subtree) const {
  const size_t size = gradients_.size() / subtrees().size();
  return gradients_.subspan(subtree * size, size);
}

absl::Span<double> Trainer::tally(size_t subtree) {
  return LaneTally(subtrees()[subtree].first);
}

absl::Status Trainer::Absorb(absl::Duration duration) {
  const absl::Span<const double> sum = tally(0);
  const double loss = Metrics::MeanLoss(sum);
  if (validating())
    return std::isfinite(loss) ? EndEpoch() : Diverged("the validation loss");

  ++steps_;
  if (!std::isfinite(loss)) return Diverged("the loss");
  if (!holds_all_lanes()) {
    replica_->SetGradient();
    replica_->Update(steps_);
  }
  for (size_t i = 0; i < sum.size(); ++i) epoch_tally_[i] += sum[i];
  epoch_seconds_ += absl::ToDoubleSeconds(duration);
  mean_loss_ = Metrics::MeanLoss(epoch_tally_);
  rows_per_second_ =
      epoch_seconds_ > 0 ? Metrics::Rows(epoch_tally_) / epoch_seconds_ : 0;
  return validating() && plan_.validation_rows() == 0 ? EndEpoch()
                                                      : absl::OkStatus();
}

absl::Status Trainer::EndEpoch() {
  // A ReLU can hide a NaN from the loss, and the last update comes after it.
  ABSL_ASSIGN_OR_RETURN(const auto weights, replica_->ReadWeights());
  if (!std::ranges::all_of(weights,
                           [](float weight) { return std::isfinite(weight); }))
    return Diverged("a weight");

  v1::EpochReport& report = history_.emplace_back();
  report.set_epoch(std::ssize(history_));
  report.set_steps(steps_);
  report.set_rows(static_cast<int64_t>(Metrics::Rows(epoch_tally_)));
  report.set_seconds(std::exchange(epoch_seconds_, 0));
  AppendMetrics(job_, metrics_.Read(epoch_tally_), "",
                *report.mutable_metrics());
  if (plan_.validation_rows() > 0)
    AppendMetrics(job_, metrics_.Read(tally(0)), "val_",
                  *report.mutable_metrics());
  std::ranges::fill(epoch_tally_, 0);
  if (early_stopping_.Observe(report))
    best_weights_.assign(weights.begin(), weights.end());
  return absl::OkStatus();
}

absl::Status Trainer::Diverged(std::string_view what) const {
  return absl::OutOfRangeError(absl::StrFormat(
      "%s became NaN or infinite at step %d, in epoch %d; lower the learning "
      "rate, and look for extreme or unscaled values in the data",
      what, steps_, history_.size() + 1));
}

absl::StatusOr<absl::Span<const float>> Trainer::DeliveredWeights() {
  if (best_weights_.empty()) return replica_->ReadWeights();
  return best_weights_;
}

absl::StatusOr<v1::Outcome> Trainer::Outcome() {
  ABSL_ASSIGN_OR_RETURN(const auto weights, DeliveredWeights());
  v1::Outcome outcome;
  outcome.set_digest(WeightDigest(weights));
  outcome.set_delivered_epoch(best_weights_.empty()
                                  ? std::ssize(history_)
                                  : early_stopping_.kept_epoch());
  *outcome.mutable_metrics() =
      history_[outcome.delivered_epoch() - 1].metrics();
  outcome.set_epochs(std::ssize(history_));
  outcome.set_steps(steps_);
  outcome.set_stopped_early(early_stopping_.stopped());
  return outcome;
}

absl::StatusOr<std::string> Trainer::ModelFile() {
  ABSL_ASSIGN_OR_RETURN(const v1::Outcome outcome, Outcome());
  ABSL_ASSIGN_OR_RETURN(const auto weights, DeliveredWeights());
  return EncodeModel(job_, plan_, outcome, replica_->network().parameters(),
                     weights);
}

}  // namespace lockstep::worker
