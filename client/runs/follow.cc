#include "client/runs/follow.h"

#include <iostream>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "client/display/run_report.h"
#include "common/base/digest.h"
#include "common/data/storage/storage.h"
#include "common/formats/checkpoint_file.h"
#include "common/formats/model_file.h"
#include "common/job/run_state.h"
#include "common/os/signals.h"
#include "common/tensors/encoder_file.h"

namespace lockstep::client {
namespace {

absl::Status Replaced(const v1::Run& run) {
  return absl::AbortedError(
      absl::StrFormat("the coordinator's %s is now another run; was it "
                      "restored from a backup? Submit the job again",
                      run.id()));
}

absl::Status WhyNotSucceeded(const v1::Run& run) {
  if (run.bad_input()) return absl::InvalidArgumentError(run.reason());
  if (run.state() == v1::RUN_STATE_CANCELLED)
    return absl::AbortedError(run.id() + " was cancelled");
  if (run.state() == v1::RUN_STATE_FAILED)
    return absl::AbortedError(run.id() + " failed: " + run.reason());
  return absl::AbortedError(absl::StrFormat(
      "%s is paused at step %d%s%s. Run this command again to go on", run.id(),
      run.steps(), run.reason().empty() ? "" : ": ", run.reason()));
}

}  // namespace

Follower::Follower(const CoordinatorClient& client,
                   const std::string& tensorboard_folder, LocalCluster* cluster)
    : client_(client),
      cluster_(cluster),
      display_(std::cerr, TerminalColumns()),
      events_(tensorboard_folder) {}

absl::Status Follower::Persist(absl::FunctionRef<absl::Status()> call) {
  while (true) {
    absl::Status status = call();
    if (!absl::IsUnavailable(status)) return status;
    if (visit_ && !visit_->Return(client_.address())) return status;
    if (!std::exchange(waiting_, true))
      display_.Say("lost the coordinator; waiting for it to come back");
    if (cluster_) {
      ABSL_RETURN_IF_ERROR(cluster_->Tend());
      if (WaitForStopSignal(absl::ZeroDuration()))
        return absl::AbortedError("interrupted");
    }
    absl::SleepFor(absl::Milliseconds(50));
  }
}

absl::Status Follower::Finish(v1::Run run, const std::string& path, bool json) {
  display_.SkipPast(run);
  ABSL_RETURN_IF_ERROR(events_.Add(run));
  if (!HasEnded(run.state())) {
    const absl::Status watched = Persist([&] { return Watch(run); });
    ABSL_RETURN_IF_ERROR(absl::IsUnavailable(watched) ? NothingIsTraining(run)
                                                      : watched);
  }
  display_.EraseBar();
  if (run.state() != v1::RUN_STATE_SUCCEEDED) {
    if (json) PrintRun(run, json);
    return WhyNotSucceeded(run);
  }
  if (!path.empty()) {
    ABSL_RETURN_IF_ERROR(
        Persist([&] { return SaveFile(client_, run, path).status(); }));
  }
  PrintRun(run, json, path);
  return absl::OkStatus();
}

absl::Status Follower::Watch(v1::Run& run) {
  absl::Status tended;
  // Each stream starts with the whole history.
  bool first = true;
  const absl::Status watched =
      client_.Watch(run.id(), [&](const v1::Run* change) {
        if (change && change->unique_id() != run.unique_id()) {
          tended = Replaced(run);
          return false;
        }
        if (change) {
          if (std::exchange(waiting_, false))
            display_.Say("the coordinator is back");
          display_.Show(*change, absl::Now());
          // The run matters more than its charts.
          if (const absl::Status added = events_.Add(*change); !added.ok())
            display_.Say(std::string(added.message()));
          auto history = std::move(*run.mutable_history());
          if (std::exchange(first, false)) history.Clear();
          history.MergeFrom(change->history());
          v1::JobSpec job = std::move(*run.mutable_job());
          run = *change;
          *run.mutable_job() = std::move(job);
          *run.mutable_history() = std::move(history);
          if (HasEnded(run.state()) ||
              (cluster_ && run.state() == v1::RUN_STATE_PAUSED))
            return false;
          // A host pauses its runs before it ends.
          if (visit_ && run.state() == v1::RUN_STATE_PAUSED) visit_->Leave();
        }
        if (cluster_) tended = Tend(run);
        return tended.ok();
      });
  return tended.ok() ? watched : tended;
}

absl::Status Follower::Tend(const v1::Run& run) {
  if (WaitForStopSignal(absl::ZeroDuration())) {
    if (std::exchange(pausing_, true)) {
      return absl::AbortedError(
          "interrupted. Run this command again to go on from the last "
          "checkpoint");
    }
    display_.Say("saving a checkpoint; press Ctrl-C again to stop without it");
  }
  // The watch shows when it has taken effect, or that the run ended first.
  if (pausing_) client_.Pause(run.id(), absl::Milliseconds(100)).IgnoreError();
  return cluster_->Tend();
}

absl::Status NothingIsTraining(const v1::Run& run) {
  return absl::AbortedError(absl::StrFormat(
      "nothing is training %s; `lockstep resume %s` goes on with it", run.id(),
      run.id()));
}

absl::StatusOr<v1::Outcome> SaveFile(const CoordinatorClient& client,
                                     const v1::Run& run,
                                     const std::string& path,
                                     const Wanted& wanted) {
  ABSL_ASSIGN_OR_RETURN(std::string bytes, client.Fetch(run, wanted.epoch));
  if (wanted.epoch > 0 && !wanted.whole_state) {
    // The epoch's own weights, and not those that early stopping has kept.
    ABSL_ASSIGN_OR_RETURN(Checkpoint own, DecodeCheckpoint(bytes));
    own.state.kept_weights.clear();
    own.state.progress.clear_kept_epoch();
    ABSL_ASSIGN_OR_RETURN(
        bytes, EncodeCheckpoint(own.job, own.plan, own.state.view()));
  }
  const absl::StatusOr<Model> model = DecodeModel(bytes);
  if (!model.ok()) {
    return absl::InternalError(
        absl::StrFormat("cannot use the checkpoint of %s: %s", run.id(),
                        model.status().message()));
  }
  if (wanted.epoch == 0 && !wanted.or_older &&
      Position(model->info.outcome()) < Position(run.outcome())) {
    return absl::DataLossError(absl::StrFormat(
        "the last checkpoint of %s is damaged or missing; `lockstep resume %s` "
        "trains the rest again, and `lockstep fetch` gives the one before",
        run.id(), run.id()));
  }
  if (wanted.whole_state) {
    // The run may have been given other epochs or paths since.
    ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, DecodeCheckpoint(bytes));
    ABSL_ASSIGN_OR_RETURN(bytes, EncodeCheckpoint(run.job(), checkpoint.plan,
                                                  checkpoint.state.view()));
  } else {
    ABSL_ASSIGN_OR_RETURN(bytes, EncodeModel(*model));
  }
  if (const v1::TextEncoding& text = model->info.encoding().text();
      text.has_encoder()) {
    const absl::StatusOr<std::string> encoder = client.FetchEncoder(run);
    if (!absl::IsDataLoss(encoder.status()))
      ABSL_RETURN_IF_ERROR(encoder.status());
    if (!encoder.ok() || Digest(*encoder) != text.encoder().digest()) {
      return absl::InternalError(absl::StrFormat(
          "the coordinator's copy of the encoder of %s is damaged; restore it "
          "from a backup, or train the job afresh",
          run.id()));
    }
    ABSL_ASSIGN_OR_RETURN(bytes, WithEncoder(bytes, *encoder));
  }
  const absl::Status written = WriteAnywhere(path, bytes);
  if (written.ok()) return model->info.outcome();
  return absl::Status(
      written.code(),
      absl::StrFormat(
          "%s. The model is safe: get it with `lockstep fetch %s -o FILE`",
          written.message(), run.id()));
}

}  // namespace lockstep::client
