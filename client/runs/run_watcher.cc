#include "client/runs/run_watcher.h"

#include <iostream>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/display/run_report.h"
#include "client/runs/fetch.h"
#include "common/job/run_state.h"
#include "common/os/signals.h"

namespace lockstep::client {
namespace {

absl::Status RunReplacedError(const v1::Run& run) {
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

// A message of a Watch stream leaves out the job, and has only the epochs that
// are new. The first message of each stream has the whole history.
void ApplyChange(const v1::Run& change, bool first_of_stream, v1::Run& run) {
  auto history = std::move(*run.mutable_history());
  if (first_of_stream) history.Clear();
  history.MergeFrom(change.history());
  v1::JobSpec job = std::move(*run.mutable_job());
  run = change;
  *run.mutable_job() = std::move(job);
  *run.mutable_history() = std::move(history);
}

}  // namespace

RunWatcher::RunWatcher(const CoordinatorClient& client, WatchOptions options,
                       LocalCluster* cluster)
    : client_(client),
      options_(std::move(options)),
      cluster_(cluster),
      display_(std::cerr, TerminalColumns()),
      events_(options_.tensorboard) {}

absl::Status RunWatcher::RetryWhileUnavailable(
    absl::FunctionRef<absl::Status()> call) {
  while (true) {
    absl::Status status = call();
    if (!absl::IsUnavailable(status)) return status;
    if (guest_claim_ && !guest_claim_->Rejoin(client_.address())) return status;
    if (!std::exchange(coordinator_lost_, true)) {
      display_.bar().PrintLine(
          "lost the coordinator; waiting for it to come back");
    }
    if (cluster_) {
      ABSL_RETURN_IF_ERROR(cluster_->RestartDeadDaemons());
      if (WaitForStopSignal(absl::ZeroDuration()))
        return absl::AbortedError("interrupted");
    }
    absl::SleepFor(absl::Milliseconds(50));
  }
}

absl::Status RunWatcher::WatchToEnd(v1::Run run) {
  display_.SkipPast(run);
  ABSL_RETURN_IF_ERROR(events_.Add(run));
  if (!HasEnded(run.state())) {
    const absl::Status watched =
        RetryWhileUnavailable([&] { return WatchStream(run); });
    if (absl::IsUnavailable(watched)) return NothingIsTrainingError(run);
    ABSL_RETURN_IF_ERROR(watched);
  }
  display_.bar().Erase();
  if (run.state() != v1::RUN_STATE_SUCCEEDED) {
    if (options_.json) PrintRun(run, /*json=*/true);
    return WhyNotSucceeded(run);
  }
  if (!options_.output.empty()) {
    ABSL_RETURN_IF_ERROR(RetryWhileUnavailable(
        [&] { return FetchToFile(client_, run, options_.output).status(); }));
  }
  PrintRun(run, options_.json, options_.output);
  return absl::OkStatus();
}

absl::Status RunWatcher::WatchIfAsked(const v1::Run& run, bool wait) {
  if (wait || !options_.output.empty() || !options_.tensorboard.empty())
    return WatchToEnd(run);
  if (options_.json) {
    PrintRun(run, /*json=*/true);
  } else {
    std::cout << run.id() << '\n';
  }
  return absl::OkStatus();
}

absl::Status RunWatcher::WatchStream(v1::Run& run) {
  absl::Status own_error;
  bool first = true;
  const absl::Status streamed =
      client_.Watch(run.id(), [&](const v1::Run* change) {
        if (change && change->unique_id() != run.unique_id()) {
          own_error = RunReplacedError(run);
          return false;
        }
        if (change) {
          ShowChange(*change);
          ApplyChange(*change, std::exchange(first, false), run);
          const bool paused = run.state() == v1::RUN_STATE_PAUSED;
          if (HasEnded(run.state()) || (cluster_ && paused)) return false;
          // A host pauses its runs before it ends, and should not then have to
          // wait for this command.
          if (guest_claim_ && paused) guest_claim_->Leave();
        }
        if (cluster_) own_error = SuperviseCluster(run);
        return own_error.ok();
      });
  return own_error.ok() ? streamed : own_error;
}

void RunWatcher::ShowChange(const v1::Run& change) {
  if (std::exchange(coordinator_lost_, false))
    display_.bar().PrintLine("the coordinator is back");
  display_.Show(change, absl::Now());
  // A failure to write the charts is not worth giving up the run for.
  if (const absl::Status added = events_.Add(change); !added.ok())
    display_.bar().PrintLine(std::string(added.message()));
}

absl::Status RunWatcher::SuperviseCluster(const v1::Run& run) {
  if (WaitForStopSignal(absl::ZeroDuration())) {
    if (std::exchange(pausing_, true)) {
      return absl::AbortedError(
          "interrupted. Run this command again to go on from the last "
          "checkpoint");
    }
    display_.bar().PrintLine(
        "saving a checkpoint; press Ctrl-C again to stop without it");
  }
  // The reply does not matter. The stream shows when the pause has taken
  // effect, or that the run ended first.
  if (pausing_) client_.Pause(run.id(), absl::Milliseconds(100)).IgnoreError();
  return cluster_->RestartDeadDaemons();
}

absl::Status NothingIsTrainingError(const v1::Run& run) {
  return absl::AbortedError(absl::StrFormat(
      "nothing is training %s; `lockstep resume %s` goes on with it", run.id(),
      run.id()));
}

}  // namespace lockstep::client
