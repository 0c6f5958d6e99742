#include "coordinator/state/run_view.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "common/job/job_rules.h"
#include "common/job/monitor.h"
#include "common/job/training_rules.h"

namespace lockstep::coordinator {
namespace {

// Keeps a message small, however many epochs a run has.
constexpr int64_t kMaxEpochsShown = 10'000;

void AddPlan(const v1::JobSpec& job, const v1::Plan& plan, v1::Run& view) {
  view.set_rows(plan.train_rows());
  view.set_validation_rows(plan.validation_rows());
  view.set_unlabelled_rows(plan.train().unlabelled_rows() +
                           plan.validation().unlabelled_rows());
  view.set_weight_count(plan.weight_count());
  view.set_lanes(plan.lanes());
  if (const v1::Label& label = plan.encoding().label();
      job.outputs_size() < 2 && !label.multiple() &&
      label.classes().values_size() == 2) {
    view.set_positive_class(label.has_positive_class()
                                ? label.positive_class()
                                : label.classes().values(1));
  }
  for (const std::string& note : AllNotes(job, plan)) view.add_notes(note);
  view.set_steps_per_epoch(StepsPerEpoch(job, plan.train_rows()));
  view.set_rows_per_step(static_cast<double>(plan.train_rows()) /
                         StepsPerPass(job, plan.train_rows()));
}

void AddLastEpochs(const std::vector<v1::EpochReport>& history, v1::Run& view) {
  double rows = 0;
  double seconds = 0;
  for (const v1::EpochReport& epoch :
       history | std::views::reverse | std::views::take(100)) {
    rows += epoch.rows();
    seconds += epoch.seconds();
  }
  view.set_rows_per_second(seconds > 0 ? rows / seconds : 0);
  view.set_epochs(history.back().epoch());
  view.set_steps(history.back().steps());
  *view.mutable_metrics() = history.back().metrics();
}

// The best epoch goes by checkpoint.keep_best if the job has that, else by
// early stopping's metric, else by the loss.
void AddBestEpoch(const StoredRun& run, v1::Run& view) {
  const v1::JobSpec& job = run.job;
  v1::KeepBest rule = job.checkpoint().keep_best();
  const bool by_stopping =
      !job.checkpoint().has_keep_best() && job.has_early_stopping();
  if (by_stopping) {
    rule.set_monitor(job.early_stopping().monitor());
    rule.set_mode(job.early_stopping().mode());
  } else if (!job.checkpoint().has_keep_best() && !HasValidation(job)) {
    rule.set_monitor("loss");
  }
  view.set_best_by(MonitoredMetric(job, rule.monitor()));
  if (by_stopping && job.early_stopping().restore_best_weights()) {
    view.set_best_epoch(view.outcome().delivered_epoch());
    return;
  }
  double best = -INFINITY;
  for (const v1::EpochReport& epoch :
       run.history | std::views::take(view.outcome().epochs())) {
    const double score = ScoreOf(epoch, rule.monitor(), rule.mode());
    if (score > best) {
      best = score;
      view.set_best_epoch(epoch.epoch());
    }
  }
}

}  // namespace

v1::Run Summary(const StoredRun& run) {
  v1::Run view;
  view.set_id(RunName(run.id));
  view.set_unique_id(run.submitted.lineage());
  view.set_name(run.job.name());
  view.set_submitted_unix_seconds(run.submitted.unix_seconds());
  view.set_target_epochs(run.job.epochs());
  view.set_windows(run.job.data().has_window());
  view.set_uploaded(!run.submitted.request().upload().paths().empty());
  if (const v1::Upload& upload = run.submitted.request().upload();
      upload.has_encoder())
    *view.mutable_encoder() = upload.encoder();
  if (run.plan) AddPlan(run.job, *run.plan, view);
  if (!run.history.empty()) AddLastEpochs(run.history, view);
  if (const v1::Checkpoint* checkpoint = run.LatestCheckpoint())
    *view.mutable_outcome() = checkpoint->state().outcome();
  // Epochs after the checkpoint are on record, but would be trained again.
  if (!run.Is(v1::RUN_STATE_FAILED)) {
    view.set_steps(view.outcome().steps());
    view.set_epochs(view.outcome().epochs());
  }
  if (run.stopped && !view.outcome().metrics().empty())
    *view.mutable_metrics() = view.outcome().metrics();
  if (run.stopped) {
    view.set_state(run.stopped->state());
    view.set_reason(run.stopped->reason());
    view.set_bad_input(run.stopped->bad_input());
    view.set_ended_unix_seconds(run.stopped->unix_seconds());
    *view.mutable_workers() = run.stopped->workers();
    if (run.stopped->has_placement())
      *view.mutable_placement() = run.stopped->placement();
  }
  return view;
}

void AddHistory(const StoredRun& run, int64_t known_epochs, v1::Run& view) {
  const int64_t first =
      std::max(known_epochs, std::ssize(run.history) - kMaxEpochsShown);
  view.mutable_history()->Add(run.history.begin() + first, run.history.end());
  view.mutable_checkpoints()->Add(run.checkpoints.begin(),
                                  run.checkpoints.end());
  view.mutable_incidents()->Add(run.incidents.begin(), run.incidents.end());
}

void AddInputs(const StoredRun& run, v1::Run& view) {
  *view.mutable_job() = run.job;
  view.set_start_checksum(run.submitted.start().checksum());
  if (!run.plan) return;
  AddBestEpoch(run, view);
  const auto copy = [](const v1::DataFiles& planned, v1::DataFiles& shown) {
    shown = planned;
    for (v1::DataFile& file : *shown.mutable_files()) file.clear_pieces();
  };
  copy(run.plan->train(), *view.mutable_train_files());
  copy(run.plan->validation(), *view.mutable_validation_files());
  copy(run.plan->train_labels(), *view.mutable_train_label_files());
  copy(run.plan->validation_labels(), *view.mutable_validation_label_files());
}

}  // namespace lockstep::coordinator
