#include "worker/core/step_loop.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "glog/logging.h"
#include "worker/core/held_run.h"

namespace lockstep::worker {
namespace {

constexpr absl::Duration kProgressInterval = absl::Milliseconds(100);

}  // namespace

v1::Report ReportOf(const StateView& state, int64_t known_epochs) {
  v1::Report report;
  *report.mutable_state() = Summarize(state);
  for (int64_t i = std::max<int64_t>(known_epochs, 0);
       i < state.progress.history_size(); ++i) {
    *report.add_epochs() = state.progress.history(i);
  }
  return report;
}

StepLoop::StepLoop(const v1::TrainOrder& order,
                   std::unique_ptr<Trainer> trainer, int64_t known_epochs,
                   FilePacing files, absl::Time now)
    : order_(order),
      trainer_(std::move(trainer)),
      checkpoints_(order, files),
      // The coordinator chose the state to start from, and so has its epochs.
      reported_epochs_(
          std::max<int64_t>(known_epochs, trainer_->progress().history_size())),
      round_start_(now) {
  if (!trainer_->holds_all_lanes()) all_reduce_.emplace(order, *trainer_);
  if (trainer_->done()) stage_ = Finished{};
}

bool StepLoop::HasWork() const {
  return std::holds_alternative<Computing>(stage_) ||
         std::holds_alternative<Applying>(stage_);
}

Work StepLoop::TakeWork(absl::Time now) {
  CHECK(HasWork());
  if (!round_start_) round_start_ = now;
  if (const auto* applying = std::get_if<Applying>(&stage_))
    return ApplyGradients{*trainer_, applying->round_time};
  return ComputeBatch{*trainer_};
}

absl::StatusOr<bool> StepLoop::OnGradientsReady(int64_t first_weight,
                                                Effects& effects) {
  CHECK(std::holds_alternative<Computing>(stage_));
  if (!all_reduce_) return false;
  return all_reduce_->SendReadyChunk(first_weight, effects);
}

absl::Status StepLoop::OnBatchComputed(const BatchComputed& batch,
                                       absl::Time now, Effects& effects) {
  CHECK(std::holds_alternative<Computing>(stage_));
  pace_.AddReading(batch.reading);
  pace_.AddWaiting(batch.messaging);
  const bool ends_round = *batch.ends_round;
  if (trainer_->awaits_statistics()) {
    stage_ = AwaitingStatistics{now};
    ABSL_RETURN_IF_ERROR(all_reduce_->SendStatistics(effects));
  } else if (ends_round && all_reduce_) {
    stage_ = AwaitingTotals{now};
    ABSL_RETURN_IF_ERROR(all_reduce_->SendRest(effects));
  } else if (ends_round) {
    BeginApplying(now);
  }
  GoOnIfComplete(now);
  return absl::OkStatus();
}

absl::Status StepLoop::OnTotal(const v1::SumChunk& total, absl::Time now) {
  if (all_reduce_) ABSL_RETURN_IF_ERROR(all_reduce_->TakeTotal(total));
  GoOnIfComplete(now);
  return absl::OkStatus();
}

absl::Status StepLoop::OnPeerMessage(v1::PeerMessage message, absl::Time now,
                                     Effects& effects) {
  if (all_reduce_ && (message.has_part() || message.has_sum()))
    ABSL_RETURN_IF_ERROR(all_reduce_->Take(std::move(message), effects));
  GoOnIfComplete(now);
  return absl::OkStatus();
}

void StepLoop::GoOnIfComplete(absl::Time now) {
  if (const auto* waiting = std::get_if<AwaitingStatistics>(&stage_);
      waiting && all_reduce_->has_statistics()) {
    pace_.AddWaiting(now - waiting->since);
    stage_ = Computing{};
  }
  if (checkpoints_.reads_state()) return;
  if (const auto* saving = std::get_if<Saving>(&stage_)) {
    pace_.AddWaiting(now - saving->since);
    stage_ = Computing{};
    if (trainer_->done()) stage_ = Finished{};
  } else if (const auto* waiting = std::get_if<AwaitingTotals>(&stage_);
             waiting && all_reduce_->complete()) {
    pace_.AddWaiting(now - waiting->since);
    if (all_reduce_->NextRound()) checkpoints_.Request();
    BeginApplying(now);
  }
}

void StepLoop::BeginApplying(absl::Time now) {
  stage_ = Applying{.round_time = now - *std::exchange(round_start_, now),
                    .steps = trainer_->progress().steps(),
                    .epochs = trainer_->progress().history_size()};
}

absl::Status StepLoop::OnGradientsApplied(absl::Time now, Effects& effects) {
  CHECK(std::holds_alternative<Applying>(stage_));
  const Applying before = std::get<Applying>(stage_);
  stage_ = Computing{};
  const v1::TrainingProgress& progress = trainer_->progress();
  const bool step_ended = progress.steps() > before.steps;
  const bool epoch_ended = progress.history_size() > before.epochs;
  CHECK(step_ended || epoch_ended);

  if (const auto pace = pace_.EndRound(step_ended, before.round_time))
    *effects.AddMessage().mutable_pace() = *pace;
  if (IsLeader(order_) && (epoch_ended || now >= next_progress_))
    SendProgress(now, effects);

  if (step_ended) checkpoints_.OnStepEnded(progress.steps());
  if (epoch_ended) checkpoints_.OnEpochEnded(progress.history_size());
  if (trainer_->done()) checkpoints_.OnTrainingEnded();
  if (epoch_ended || checkpoints_.due())
    ABSL_RETURN_IF_ERROR(SendReport(now, effects));
  if (epoch_ended && HasWork()) round_start_.reset();
  return absl::OkStatus();
}

void StepLoop::SendProgress(absl::Time now, Effects& effects) {
  v1::Progress& shown = *effects.AddMessage().mutable_progress();
  shown.set_steps(trainer_->progress().steps());
  shown.set_epochs(trainer_->progress().history_size());
  shown.set_loss(trainer_->mean_loss());
  shown.set_rows_per_second(trainer_->rows_per_second());
  next_progress_ = now + kProgressInterval;
}

absl::Status StepLoop::SendReport(absl::Time now, Effects& effects) {
  // A second checkpoint waits for the first. So does the final report, because
  // it ends the generation, which would lose the checkpoint on its way.
  if (checkpoints_.in_flight() && (checkpoints_.due() || trainer_->done())) {
    stage_ = AwaitingDisk{now};
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const StateView state, trainer_->State());
  v1::Report report = ReportOf(state, reported_epochs_);
  reported_epochs_ += report.epochs_size();
  report.set_saving(checkpoints_.due());
  *effects.AddMessage().mutable_report() = report;
  if (trainer_->done()) stage_ = Finished{};
  if (!report.saving()) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(checkpoints_.Send(state, report.state(), effects));
  const bool overlaps = all_reduce_ && trainer_->calls_between_kernels();
  if (checkpoints_.reads_state() && !overlaps) stage_ = Saving{now};
  return absl::OkStatus();
}

void StepLoop::OnTaken(const v1::Taken& taken, absl::Time now,
                       Effects& effects) {
  checkpoints_.OnTaken(taken, effects);
  GoOnIfComplete(now);
}

// Several workers must all save after the same round.
void StepLoop::OnSaveRequested() {
  all_reduce_ ? all_reduce_->AskToSave() : checkpoints_.Request();
}

absl::Status StepLoop::OnSaved(absl::Time now, Effects& effects) {
  checkpoints_.OnSaved();
  const auto* waiting = std::get_if<AwaitingDisk>(&stage_);
  if (!waiting) return absl::OkStatus();
  pace_.AddWaiting(now - waiting->since);
  stage_ = Computing{};
  return SendReport(now, effects);
}

absl::Status StepLoop::Stop() {
  // A round that has its totals is finished first. For a lone worker that is a
  // must, since it has updated its weights already.
  if (std::holds_alternative<Applying>(stage_))
    ABSL_RETURN_IF_ERROR(trainer_->ApplyGradients(absl::ZeroDuration()));
  return trainer_->State().status();
}

}  // namespace lockstep::worker
