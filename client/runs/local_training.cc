#include "client/runs/local_training.h"

#include <algorithm>
#include <iostream>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/job/job_rules.h"
#include "common/job/run_state.h"

namespace lockstep::client {
namespace {

// Starts as many workers as the user or else the job asks for, but no more than
// the job has lanes. Clears the job's own count, so that it uses them all.
absl::Status StartWorkersFor(v1::JobSpec& job, LocalCluster& cluster,
                             const CoordinatorClient& client) {
  const int given = cluster.options().workers;
  const int asked = given > 0 ? given : std::max(job.workers(), 1);
  const int workers = std::min(asked, LaneCount(job));
  if (asked > workers) {
    std::cerr << absl::StrFormat(
        "the job has %s, so it can use only %s; raise `lanes` for more\n",
        Counted(workers, "lane"), Counted(workers, "worker"));
  }
  job.clear_workers();
  return cluster.StartWorkers(workers, client);
}

}  // namespace

std::string ModelPathOrDefault(const std::string& output,
                               const v1::JobSpec& job) {
  return output.empty() ? job.name() + ".safetensors" : output;
}

absl::Status PauseUnfinishedRuns(const CoordinatorClient& client,
                                 const std::string& chosen) {
  ABSL_ASSIGN_OR_RETURN(const v1::RunList list, client.List());
  for (const v1::Run& run : list.runs()) {
    if (HasEnded(run.state()) || run.state() == v1::RUN_STATE_PAUSED) continue;
    ABSL_RETURN_IF_ERROR(client.Pause(run.id(), absl::Seconds(30)).status());
    if (run.id() == chosen) continue;
    std::cerr << absl::StrFormat(
        "%s is unfinished and now paused; `lockstep resume %s` goes on with "
        "it\n",
        run.id(), run.id());
  }
  return absl::OkStatus();
}

absl::Status TrainLocally(LocalCluster& cluster,
                          const CoordinatorClient& client,
                          Submission& submission, const WatchOptions& watch) {
  ABSL_RETURN_IF_ERROR(
      StartWorkersFor(*submission.request.mutable_job(), cluster, client));
  ABSL_ASSIGN_OR_RETURN(
      const v1::Run run,
      client.Submit(submission.request, submission.file, submission.encoder));
  return RunWatcher(client, watch, &cluster).WatchToEnd(run);
}

absl::Status ResumeLocally(LocalCluster& cluster,
                           const CoordinatorClient& client, const v1::Run& run,
                           v1::JobSpec job, const WatchOptions& watch) {
  if (run.state() == v1::RUN_STATE_SUCCEEDED && IsFinal(run.outcome(), job)) {
    std::cerr << absl::StrFormat(
        "%s has already %s; this is its model\n", run.id(),
        run.outcome().stopped_early() ? "stopped early" : "finished");
    absl::Status saved = RunWatcher(client, watch, &cluster).WatchToEnd(run);
    if (!absl::IsDataLoss(saved)) return saved;
    std::cerr << kTrainingTheEndAgain;
  } else {
    std::cerr << absl::StrFormat("going on with %s from step %s\n", run.id(),
                                 Grouped(run.outcome().steps()));
  }
  ABSL_RETURN_IF_ERROR(StartWorkersFor(job, cluster, client));
  ABSL_ASSIGN_OR_RETURN(const v1::Run resumed, client.Resume(run.id(), job));
  return RunWatcher(client, watch, &cluster).WatchToEnd(resumed);
}

}  // namespace lockstep::client
