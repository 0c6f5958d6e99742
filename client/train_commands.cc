#include <algorithm>
#include <iostream>

#include "absl/status/status_macros.h"
#include "client/commands.h"
#include "client/connection.h"
#include "client/follow.h"
#include "client/run_report.h"
#include "common/data/file_list.h"
#include "common/job/job_file.h"
#include "common/job/job_rules.h"
#include "common/job/run_state.h"
#include "common/kernels/cpu/thread_pool.h"
#include "common/os/signals.h"
#include "common/text/messages.h"

namespace lockstep::client {
namespace {

// The job's file and, as far as this machine can see them, its data's.
std::vector<std::string> InputFiles(const Arguments& arguments,
                                    const v1::JobSpec& job) {
  std::vector<std::string> paths(job.data().train().begin(),
                                 job.data().train().end());
  paths.insert(paths.end(), job.data().validation().begin(),
               job.data().validation().end());
  std::vector<std::string> files = ListDataFiles(paths).value_or(paths);
  files.push_back(arguments.job);
  return files;
}

int WorkerCount(const Arguments& arguments, const v1::JobSpec& job) {
  const int asked =
      arguments.workers > 0 ? arguments.workers : std::max(job.workers(), 1);
  const int lanes = LaneCount(job);
  if (asked > lanes) {
    std::cerr << absl::StrFormat(
        "the job has %s, so it can use only %s; raise `lanes` for more\n",
        Counted(lanes, "lane"), Counted(lanes, "worker"));
  }
  return std::min(asked, lanes);
}

// A killed `train` leaves its run unfinished, and it would take our workers.
absl::Status CancelUnfinishedRuns(const CoordinatorClient& client) {
  ABSL_ASSIGN_OR_RETURN(const v1::RunList list, client.List());
  for (const v1::Run& run : list.runs()) {
    if (!HasEnded(run.state()))
      ABSL_RETURN_IF_ERROR(client.Cancel(run.id()).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Train(const Arguments& arguments) {
  HoldStopSignals();
  ABSL_ASSIGN_OR_RETURN(const JobFile file,
                        JobFile::Load(arguments.job, arguments.overrides));
  v1::JobSpec job = file.spec();
  const std::string output =
      arguments.output.empty() ? job.name() + ".safetensors" : arguments.output;
  ABSL_RETURN_IF_ERROR(CheckOutputPath(output, InputFiles(arguments, job)));
  job.set_workers(WorkerCount(arguments, job));
  const int threads = arguments.threads > 0
                          ? arguments.threads
                          : std::max(AvailableCores() / job.workers(), 1);

  ABSL_ASSIGN_OR_RETURN(
      const auto cluster,
      LocalCluster::Start(arguments.state.empty() ? kDefaultState
                                                  : arguments.state));
  const CoordinatorClient client(cluster->address());
  ABSL_RETURN_IF_ERROR(CancelUnfinishedRuns(client));
  ABSL_RETURN_IF_ERROR(
      cluster->StartWorkers(job.workers(), threads, arguments.device, client));
  ABSL_ASSIGN_OR_RETURN(const v1::Run submitted, client.Submit(job));
  ABSL_ASSIGN_OR_RETURN(const v1::Run run, Follow(client, submitted.id(), [&] {
                          // It fails only if the run has just ended, which is
                          // as good.
                          if (WaitForStopSignal(absl::ZeroDuration()))
                            client.Cancel(submitted.id()).IgnoreError();
                          return cluster->Tend();
                        }));
  return file.Locate(Conclude(client, run, output, arguments.json));
}

absl::Status Submit(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const JobFile file,
                        JobFile::Load(arguments.job, arguments.overrides));
  if (!arguments.output.empty())
    ABSL_RETURN_IF_ERROR(
        CheckOutputPath(arguments.output, InputFiles(arguments, file.spec())));
  ABSL_ASSIGN_OR_RETURN(const Connection connection,
                        ConnectToCluster(arguments));
  const absl::StatusOr<v1::Run> submitted =
      connection.client.Submit(file.spec());
  ABSL_RETURN_IF_ERROR(file.Locate(submitted.status()));
  if (!arguments.wait && arguments.output.empty()) {
    if (arguments.json) {
      PrintRun(*submitted, /*json=*/true);
    } else {
      std::cout << submitted->id() << '\n';
    }
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const v1::Run run,
                        Follow(connection.client, submitted->id()));
  return file.Locate(
      Conclude(connection.client, run, arguments.output, arguments.json));
}

}  // namespace lockstep::client
