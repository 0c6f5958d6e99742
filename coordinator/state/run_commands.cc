#include "coordinator/state/run_commands.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/spec/texts.h"
#include "common/job/job_rules.h"
#include "common/job/pretrained_layers.h"
#include "common/job/run_state.h"
#include "common/job/training_rules.h"

namespace lockstep::coordinator {
namespace {

absl::Status WrongState(const StoredRun& run, std::string_view verb) {
  return absl::FailedPreconditionError(
      absl::StrFormat("cannot %s %s: its state is %s", verb, RunName(run.id),
                      StateName(run.stopped->state())));
}

// A job's `epochs` cannot be lowered below what the run has already trained.
absl::Status CheckEpochs(const v1::JobSpec& job, const v1::Plan& plan,
                         int64_t steps, int64_t epochs) {
  const int64_t steps_per_epoch = StepsPerEpoch(job, plan.train_rows());
  const int64_t fewest =
      std::max(epochs, (steps + steps_per_epoch - 1) / steps_per_epoch);
  if (job.epochs() >= fewest) return absl::OkStatus();
  return BadInput(
      "epochs: is the total, and the run has already reached epoch %d; give at "
      "least that",
      fewest);
}

absl::Status CheckStart(const v1::SubmitRequest& request, bool has_file) {
  if (has_file != (request.has_checkpoint() || request.has_model()) ||
      (StartsFromWeights(request.job()) && !has_file)) {
    return BadInput(
        "a run that starts from a model, a checkpoint or a pretrained layer "
        "must send the file and say which it is");
  }
  const v1::Upload& upload = request.upload();
  if ((TextWithEncoder(request.job().data()) != nullptr) !=
          upload.has_encoder() ||
      upload.encoder().bytes() < 0 ||
      upload.encoder().bytes() > upload.bytes()) {
    return BadInput(
        "a job with data.text.encoder, and no other, must send the encoder at "
        "the start of its upload");
  }
  if (!request.has_checkpoint()) return absl::OkStatus();
  const v1::CheckpointStart& start = request.checkpoint();
  const v1::Outcome& outcome = start.state().outcome();
  if (start.plan().lanes() != LaneCount(request.job()) ||
      start.plan().train_rows() < 1 ||
      start.history_size() != outcome.epochs()) {
    return BadInput("the checkpoint does not fit the job");
  }
  return CheckEpochs(request.job(), start.plan(), outcome.steps(),
                     outcome.epochs());
}

}  // namespace

bool LacksItsStart(const StoredRun& run) {
  return StartsFromWeights(run.submitted.request().job()) &&
         !run.submitted.has_start();
}

absl::Status CheckQueue(const RunTable& runs, const CoreOptions& options) {
  const auto active = std::ranges::count_if(
      runs.all(), [](const auto& entry) { return entry.second.active(); });
  if (active < options.max_queued) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "the coordinator already has %s under way or queued, its limit; wait, "
      "pause or cancel some, or raise its --max-queued",
      Counted(active, "run")));
}

absl::StatusOr<Effects> SubmitRun(
    const RunTable& runs, const v1::SubmitRequest& request,
    const v1::Checkpoint* start, Context& context,
    absl::Span<const std::string> upload_checksums) {
  Effects effects;
  if (runs.FindRequest(request.request_id())) {
    if (start) effects.removals.push_back(start->file());
    if (request.has_upload())
      effects.removals.push_back(request.upload().file());
    return effects;
  }
  ABSL_RETURN_IF_ERROR(CheckQueue(runs, context.options));
  if (request.request_id().size() > 256)
    return BadInput("request_id: is longer than the limit of 256 bytes");
  ABSL_RETURN_IF_ERROR(CheckJob(request.job()));
  ABSL_RETURN_IF_ERROR(CheckStart(request, start != nullptr));
  v1::Submitted& submitted = *effects.Record(runs.NextId()).mutable_submitted();
  *submitted.mutable_request() = request;
  submitted.set_unix_seconds(absl::ToUnixSeconds(context.now));
  submitted.set_lineage(context.NewId());
  submitted.mutable_upload_checksums()->Assign(upload_checksums.begin(),
                                               upload_checksums.end());
  if (start) *submitted.mutable_start() = *start;
  if (request.has_checkpoint())
    *submitted.mutable_start()->mutable_state() = request.checkpoint().state();
  return effects;
}

absl::StatusOr<Effects> PauseRun(const StoredRun& run) {
  if (run.stopped && HasEnded(run.stopped->state()))
    return WrongState(run, "pause");
  Effects effects;
  if (run.active()) effects.Stop(run.id, v1::RUN_STATE_PAUSED);
  return effects;
}

absl::StatusOr<Effects> CancelRun(const StoredRun& run) {
  if (run.Is(v1::RUN_STATE_SUCCEEDED) || run.Is(v1::RUN_STATE_FAILED))
    return WrongState(run, "cancel");
  Effects effects;
  if (!run.Is(v1::RUN_STATE_CANCELLED))
    effects.Stop(run.id, v1::RUN_STATE_CANCELLED);
  return effects;
}

absl::StatusOr<Effects> ResumeRun(const StoredRun& run, const v1::JobSpec& job,
                                  bool live) {
  ABSL_RETURN_IF_ERROR(CheckJob(job));
  if (run.checkpoints.empty() && LacksItsStart(run)) {
    return absl::FailedPreconditionError(
        absl::StrFormat("cannot resume %s: %s", RunName(run.id), kStartIsLost));
  }
  if (std::string differences; !IsSameTraining(run.job, job, &differences)) {
    return BadInput(
        "a run can go on with other epochs, workers, checkpoint settings or "
        "paths, but this would be a new run:\n%s",
        differences);
  }
  for (int i = 0; !run.submitted.request().upload().paths().empty() && i < 4;
       ++i) {
    const auto [key, paths] = AllDataPaths(job.data())[i];
    if (!std::ranges::equal(paths, AllDataPaths(run.job.data())[i].paths)) {
      return BadInput("%s: the run's data was uploaded, so it cannot move",
                      key);
    }
  }
  const v1::Checkpoint* const checkpoint = run.LatestCheckpoint();
  const v1::Outcome& reached = checkpoint ? checkpoint->state().outcome()
                                          : v1::Outcome::default_instance();
  if (run.plan) {
    ABSL_RETURN_IF_ERROR(
        CheckEpochs(job, *run.plan, reached.steps(), std::ssize(run.history)));
    if (job.epochs() > run.job.epochs())
      ABSL_RETURN_IF_ERROR(CheckScheduleLength(job, *run.plan));
  }
  if (live && job.epochs() < run.job.epochs()) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "pause %s before lowering its epochs", RunName(run.id)));
  }
  Effects effects;
  if (!run.Is(v1::RUN_STATE_SUCCEEDED) || !IsFinal(reached, job))
    *effects.Record(run.id).mutable_resumed() = job;
  return effects;
}

absl::StatusOr<Effects> DeleteRun(const StoredRun& run, bool live) {
  if (live || run.active()) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "%s has not stopped; cancel it first", RunName(run.id)));
  }
  Effects effects;
  effects.Record(run.id).set_deleted(run.submitted.request().request_id());
  effects.removals = run.Files();
  return effects;
}

Effects DiscardDamaged(const StoredRun& run, const std::string& file,
                       const Context& context) {
  Effects effects;
  const auto damaged =
      std::ranges::find(run.checkpoints, file, &v1::Checkpoint::file);
  if (damaged != run.checkpoints.end()) {
    context.RecordIncident(
        run.id,
        absl::StrFormat(
            "the checkpoint of step %d (%s) is damaged or "
            "missing; going back to %s",
            damaged->state().outcome().steps(), file,
            run.checkpoints.size() > 1 ? "the one before it" : "the start"),
        effects);
    effects.Record(run.id).set_unusable(file);
    if (run.checkpoints.size() == 1 && LacksItsStart(run)) {
      effects.Stop(run.id, v1::RUN_STATE_FAILED, kStartIsLost);
    } else if (run.Is(v1::RUN_STATE_SUCCEEDED) &&
               file == run.checkpoints.back().file()) {
      effects.Stop(run.id, v1::RUN_STATE_PAUSED,
                   "its last checkpoint is damaged or missing; resume it to "
                   "train the rest again");
    }
  } else if (file == run.submitted.start().file() &&
             !run.Is(v1::RUN_STATE_FAILED)) {
    effects.Stop(run.id, v1::RUN_STATE_FAILED,
                 "the stored copy of the file that it started from is damaged; "
                 "submit it again");
  }
  return effects;
}

Effects FailForItsFiles(const StoredRun& run, const std::string& reason,
                        const Context& context) {
  Effects effects;
  if (!run.active()) return effects;
  context.RecordIncident(run.id, reason, effects).set_fatal(true);
  effects.Stop(run.id, v1::RUN_STATE_FAILED, reason).set_bad_input(true);
  return effects;
}

}  // namespace lockstep::coordinator
