// The commands that set a run going.
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/commands/commands.h"
#include "client/display/run_report.h"
#include "client/local/connection.h"
#include "client/runs/earlier_run.h"
#include "client/runs/follow.h"
#include "client/runs/submission.h"
#include "common/base/messages.h"
#include "common/job/job_rules.h"
#include "common/job/run_state.h"
#include "common/os/allowance.h"
#include "common/os/signals.h"

namespace lockstep::client {
namespace {

constexpr char kTrainingTheEndAgain[] =
    "its last checkpoint is damaged or missing, so the end is trained again\n";

std::string ModelPath(const Arguments& arguments, const v1::JobSpec& job) {
  return arguments.output.empty() ? job.name() + ".safetensors"
                                  : arguments.output;
}

// Other commands on the folder can use it meanwhile.
absl::StatusOr<std::unique_ptr<LocalCluster>> StartLastingCluster(
    const Arguments& arguments) {
  ABSL_RETURN_IF_ERROR(LocalCluster::CheckDashboard(arguments.dashboard));
  ABSL_ASSIGN_OR_RETURN(FolderClaim claim,
                        FolderClaim::Take(StateFolder(arguments)));
  auto cluster = LocalCluster::Start(std::move(claim), arguments.reduce,
                                     arguments.dashboard);
  if (cluster.ok()) (*cluster)->Stay();
  return cluster;
}

int ThreadsEach(const Arguments& arguments, int workers) {
  return arguments.threads > 0 ? arguments.threads
                               : std::max(UsableCores() / workers, 1);
}

// Passes over whatever is waiting on standard input.
bool InputHasEnded() {
  pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  char ignored[4096];
  return poll(&input, 1, 0) > 0 &&
         read(STDIN_FILENO, ignored, sizeof(ignored)) <= 0;
}

// Gives `job` every local worker there is.
absl::Status StartWorkers(const Arguments& arguments, v1::JobSpec& job,
                          LocalCluster& cluster,
                          const CoordinatorClient& client) {
  const int asked =
      arguments.workers > 0 ? arguments.workers : std::max(job.workers(), 1);
  const int workers = std::min(asked, LaneCount(job));
  if (asked > workers) {
    std::cerr << absl::StrFormat(
        "the job has %s, so it can use only %s; raise `lanes` for more\n",
        Counted(workers, "lane"), Counted(workers, "worker"));
  }
  job.clear_workers();
  return cluster.StartWorkers(workers, ThreadsEach(arguments, workers),
                              arguments.device, client);
}

// They would share the local workers. Says so for all but `chosen`.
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

absl::Status GoOnLocally(const Arguments& arguments, const v1::Run& run,
                         v1::JobSpec job, LocalCluster& cluster,
                         const CoordinatorClient& client) {
  const std::string path = ModelPath(arguments, job);
  if (run.state() == v1::RUN_STATE_SUCCEEDED && IsFinal(run.outcome(), job)) {
    std::cerr << absl::StrFormat(
        "%s has already %s; this is its model\n", run.id(),
        run.outcome().stopped_early() ? "stopped early" : "finished");
    absl::Status saved = Follower(client, arguments.tensorboard, &cluster)
                             .Finish(run, path, arguments.json);
    if (!absl::IsDataLoss(saved)) return saved;
    std::cerr << kTrainingTheEndAgain;
  } else {
    std::cerr << absl::StrFormat("going on with %s from step %s\n", run.id(),
                                 Grouped(run.outcome().steps()));
  }
  ABSL_RETURN_IF_ERROR(StartWorkers(arguments, job, cluster, client));
  ABSL_ASSIGN_OR_RETURN(const v1::Run resumed, client.Resume(run.id(), job));
  return Follower(client, arguments.tensorboard, &cluster)
      .Finish(resumed, path, arguments.json);
}

absl::Status TrainLocally(const Arguments& arguments, Submission& submission) {
  v1::JobSpec& job = *submission.request.mutable_job();
  ABSL_RETURN_IF_ERROR(
      CheckModelPath(ModelPath(arguments, job), submission.inputs));
  ABSL_ASSIGN_OR_RETURN(const auto cluster, StartLastingCluster(arguments));
  const CoordinatorClient client(cluster->address());
  std::optional<v1::Run> earlier;
  if (!arguments.fresh) {
    ABSL_ASSIGN_OR_RETURN(earlier, FindEarlierRun(client, submission));
  }
  ABSL_RETURN_IF_ERROR(
      PauseUnfinishedRuns(client, earlier ? earlier->id() : ""));
  if (earlier) return GoOnLocally(arguments, *earlier, job, *cluster, client);

  ABSL_RETURN_IF_ERROR(StartWorkers(arguments, job, *cluster, client));
  ABSL_ASSIGN_OR_RETURN(
      const v1::Run run,
      client.Submit(submission.request, submission.file, submission.encoder));
  return Follower(client, arguments.tensorboard, cluster.get())
      .Finish(run, ModelPath(arguments, job), arguments.json);
}

absl::Status WaitOrPrint(const Arguments& arguments, Follower& follower,
                         const v1::Run& run) {
  if (arguments.wait || !arguments.output.empty() ||
      !arguments.tensorboard.empty())
    return follower.Finish(run, arguments.output, arguments.json);
  if (arguments.json) {
    PrintRun(run, /*json=*/true);
  } else {
    std::cout << run.id() << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Train(const Arguments& arguments) {
  HoldStopSignals();
  ABSL_ASSIGN_OR_RETURN(Submission submission, PrepareSubmission(arguments));
  return submission.job.Locate(TrainLocally(arguments, submission));
}

absl::Status Cluster(const Arguments& arguments) {
  HoldStopSignals();
  ABSL_ASSIGN_OR_RETURN(const auto cluster, StartLastingCluster(arguments));
  const CoordinatorClient client(cluster->address());
  ABSL_RETURN_IF_ERROR(PauseUnfinishedRuns(client, ""));
  const int workers = std::max(arguments.workers, 1);
  ABSL_RETURN_IF_ERROR(cluster->StartWorkers(
      workers, ThreadsEach(arguments, workers), arguments.device, client));
  std::cout << cluster->address() << '\n' << std::flush;
  while (!WaitForStopSignal(absl::Milliseconds(50)) &&
         !(arguments.until_eof && InputHasEnded()))
    ABSL_RETURN_IF_ERROR(cluster->Tend());
  // Whoever read the messages may be gone.
  std::signal(SIGPIPE, SIG_IGN);
  return PauseUnfinishedRuns(client, "");
}

absl::Status Submit(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Submission submission,
                        PrepareSubmission(arguments));
  if (!arguments.output.empty())
    ABSL_RETURN_IF_ERROR(CheckModelPath(arguments.output, submission.inputs));
  // A wrong address fails here. After this, silence means that the request may
  // have been recorded, and only asking again with its id can tell.
  ABSL_ASSIGN_OR_RETURN(const Connection connection, ReachCluster(arguments));
  if (arguments.upload) {
    std::cerr << "uploading "
              << Counted(submission.request.upload().bytes(), "byte") << '\n';
  }
  Follower follower(connection.client, arguments.tensorboard);
  absl::StatusOr<v1::Run> run;
  ABSL_RETURN_IF_ERROR(submission.job.Locate(follower.Persist([&] {
    run = connection.client.Submit(submission.request, submission.file,
                                   submission.encoder);
    return absl::IsDeadlineExceeded(run.status()) ? absl::UnavailableError("")
                                                  : run.status();
  })));
  return submission.job.Locate(WaitOrPrint(arguments, follower, *run));
}

absl::Status Resume(const Arguments& arguments) {
  const bool on_folder = UsesStateFolder(arguments);
  if (on_folder) HoldStopSignals();
  ABSL_ASSIGN_OR_RETURN(Connection connection, Connect(arguments));
  const CoordinatorClient& client = connection.client;
  ABSL_ASSIGN_OR_RETURN(const v1::Run run, client.Inspect(arguments.run));
  std::vector<std::string> overrides = arguments.overrides;
  if (arguments.epochs > 0)
    overrides.push_back(absl::StrCat("epochs=", arguments.epochs));
  ABSL_ASSIGN_OR_RETURN(const JobFile job,
                        JobFile::Amend(run.job(), overrides));

  if (job.spec().init_from() != run.job().init_from()) {
    return BadInput(
        "--set init_from: a run cannot change what it started from; start a "
        "new one");
  }

  if (connection.cluster) {
    if (!run.uploaded())
      ABSL_RETURN_IF_ERROR(CheckData(client, job.spec(), run).status());
    connection.cluster->Stay();
    ABSL_RETURN_IF_ERROR(CheckModelPath(ModelPath(arguments, job.spec())));
    ABSL_RETURN_IF_ERROR(PauseUnfinishedRuns(client, run.id()));
    return GoOnLocally(arguments, run, job.spec(), *connection.cluster, client);
  }
  if (on_folder) ReleaseStopSignals();
  if (arguments.workers > 0 || arguments.threads > 0) {
    return BadInput(
        "--workers and --threads are for a state folder without a coordinator; "
        "on a cluster use --set workers=N");
  }
  if (!arguments.output.empty())
    ABSL_RETURN_IF_ERROR(CheckModelPath(arguments.output));
  ABSL_ASSIGN_OR_RETURN(const v1::Run resumed,
                        client.Resume(run.id(), job.spec()));
  if (run.state() == v1::RUN_STATE_SUCCEEDED &&
      IsFinal(run.outcome(), job.spec()) &&
      resumed.outcome().steps() < run.outcome().steps())
    std::cerr << kTrainingTheEndAgain;
  if (resumed.state() == v1::RUN_STATE_SUCCEEDED) {
    std::cerr << run.id()
              << (resumed.outcome().stopped_early()
                      ? " stopped early, and stays stopped\n"
                      : " has finished; raise --epochs to train it further\n");
  }
  Follower follower(client, arguments.tensorboard);
  follower.AsGuest(std::move(connection.visit));
  return WaitOrPrint(arguments, follower, resumed);
}

}  // namespace lockstep::client
