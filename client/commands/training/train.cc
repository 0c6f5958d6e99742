// `lockstep train`: trains a job on this machine. Run again, it goes on with
// the run that it left.
#include <algorithm>
#include <iostream>
#include <optional>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "client/commands/command_set.h"
#include "client/commands/output_path.h"
#include "client/commands/shared_flags.h"
#include "client/runs/earlier_run.h"
#include "client/runs/local_training.h"
#include "common/os/signals.h"
#include "common/rpc/state_folder.h"

namespace lockstep::client {
namespace {

struct TrainOptions {
  SubmissionOptions submission;
  LocalClusterOptions cluster;
  WatchOptions watch;
  std::string state;
  bool fresh = false;
};

absl::Status StartOrResume(const TrainOptions& options,
                           Submission& submission) {
  WatchOptions watch = options.watch;
  watch.output = ModelPathOrDefault(watch.output, submission.request.job());
  ABSL_RETURN_IF_ERROR(CheckModelPath(watch.output, submission.inputs));
  ABSL_ASSIGN_OR_RETURN(
      const auto cluster,
      LocalCluster::StartShared(StateFolderOrDefault(options.state),
                                options.cluster));
  const CoordinatorClient client(cluster->address());
  std::optional<v1::Run> earlier;
  if (!options.fresh) {
    ABSL_ASSIGN_OR_RETURN(earlier, FindEarlierRun(client, submission));
  }
  if (!earlier) ABSL_RETURN_IF_ERROR(submission.pinned);
  ABSL_RETURN_IF_ERROR(
      PauseUnfinishedRuns(client, earlier ? earlier->id() : ""));
  if (!earlier) return TrainLocally(*cluster, client, submission, watch);
  const v1::JobSpec job = JobToResume(submission.request.job(), *earlier);
  for (const v1::TableSnapshot& kept : job.data().snapshots()) {
    const auto is_newest = [&](const v1::TableSnapshot& newest) {
      return newest.path() == kept.path() && newest.version() == kept.version();
    };
    if (std::ranges::any_of(submission.request.job().data().snapshots(),
                            is_newest))
      continue;
    std::cerr << absl::StrFormat(
        "%s keeps version %d of %s; --fresh starts anew on the newest\n",
        earlier->id(), kept.version(), kept.folder());
  }
  return ResumeLocally(*cluster, client, *earlier, job, watch);
}

absl::Status Train(const TrainOptions& given) {
  HoldStopSignals();
  TrainOptions options = given;
  if (options.submission.job.empty())
    options.submission.job = TakeWordAfterDashboard(options.cluster);
  options.submission.may_resume =
      !options.fresh && (HoldsState(StateFolderOrDefault(options.state)) ||
                         !options.cluster.mirror.empty());
  ABSL_ASSIGN_OR_RETURN(Submission submission,
                        PrepareSubmission(options.submission));
  return submission.job.Locate(StartOrResume(options, submission));
}

}  // namespace

void AddTrainCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "train", "Train a job on this machine and write its model", Train);
  AddJobFlags(command, options.submission);
  AddJsonFlag(command, options.watch.json);
  AddLocalClusterFlags(command, options.cluster);
  AddTensorBoardFlag(command, options.watch.tensorboard);
  command.add_flag("--fresh", options.fresh,
                   "Start a new run, even if an earlier one could go on");
  AddStateFlag(command, options.state);
  AddOutputFlag(command, options.watch.output,
                "The model file (default: the job's name with .safetensors)");
  AddExamples(
      command,
      {"lockstep train houses.yaml",
       "lockstep train houses.yaml --set epochs=50 --workers 2 --dashboard"});
}

}  // namespace lockstep::client
