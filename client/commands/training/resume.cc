// `lockstep resume`: goes on with a stopped run. If no coordinator serves its
// state folder, this command trains it, as `train` would. Otherwise it asks the
// coordinator to.
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/commands/command_set.h"
#include "client/commands/output_path.h"
#include "client/commands/shared_flags.h"
#include "client/runs/earlier_run.h"
#include "client/runs/local_training.h"
#include "common/base/messages.h"
#include "common/interop/delta/delta_tables.h"
#include "common/job/run_state.h"
#include "common/os/signals.h"

namespace lockstep::client {
namespace {

struct ResumeOptions : RunOptions {
  int epochs = 0;  // Zero leaves the job's.
  std::vector<std::string> overrides;
  LocalClusterOptions cluster;
  std::string output;
  std::string tensorboard;
  bool wait = false;

  WatchOptions watch() const { return {output, tensorboard, json}; }
};

// The run's job, with the changes that the command line asks for.
absl::StatusOr<v1::JobSpec> AmendedJob(const ResumeOptions& options,
                                       const v1::Run& run) {
  std::vector<std::string> overrides = options.overrides;
  if (options.epochs > 0)
    overrides.push_back(absl::StrCat("epochs=", options.epochs));
  ABSL_ASSIGN_OR_RETURN(const JobFile job,
                        JobFile::Amend(run.job(), overrides));
  if (job.spec().init_from() != run.job().init_from()) {
    return BadInput(
        "--set init_from: a run cannot change what it started from; start a "
        "new one");
  }
  v1::JobSpec amended = job.spec();
  ABSL_RETURN_IF_ERROR(PinTables(*amended.mutable_data()));
  return amended;
}

absl::Status ResumeHere(const ResumeOptions& options, Connection& connection,
                        const v1::Run& run, const v1::JobSpec& job) {
  const CoordinatorClient& client = connection.client;
  if (!run.uploaded())
    ABSL_RETURN_IF_ERROR(CheckDataUnchanged(client, job, run));
  connection.cluster->AdmitGuests();
  WatchOptions watch = options.watch();
  watch.output = ModelPathOrDefault(watch.output, job);
  ABSL_RETURN_IF_ERROR(CheckModelPath(watch.output));
  ABSL_RETURN_IF_ERROR(PauseUnfinishedRuns(client, run.id()));
  return ResumeLocally(*connection.cluster, client, run, job, watch);
}

absl::Status ResumeOnCluster(const ResumeOptions& options,
                             Connection& connection, const v1::Run& run,
                             const v1::JobSpec& job) {
  if (options.cluster.workers > 0 || options.cluster.threads > 0) {
    return BadInput(
        "--workers and --threads are for a state folder without a coordinator; "
        "on a cluster use --set workers=N");
  }
  if (!options.cluster.mirror.empty()) {
    return BadInput(
        "--mirror is for a state folder without a coordinator; a cluster has "
        "that of its coordinator");
  }
  if (!options.output.empty())
    ABSL_RETURN_IF_ERROR(CheckModelPath(options.output));
  ABSL_ASSIGN_OR_RETURN(const v1::Run resumed,
                        connection.client.Resume(run.id(), job));
  if (run.state() == v1::RUN_STATE_SUCCEEDED && IsFinal(run.outcome(), job) &&
      resumed.outcome().steps() < run.outcome().steps())
    std::cerr << kTrainingTheEndAgain;
  if (resumed.state() == v1::RUN_STATE_SUCCEEDED) {
    std::cerr << run.id()
              << (resumed.outcome().stopped_early()
                      ? " stopped early, and stays stopped\n"
                      : " has finished; raise --epochs to train it further\n");
  }
  RunWatcher watcher(connection.client, options.watch());
  watcher.SetGuestClaim(std::move(connection.guest_claim));
  return watcher.WatchIfAsked(resumed, options.wait);
}

absl::Status Resume(const ResumeOptions& options) {
  // Signals must be held before gRPC starts its threads, which is before this
  // command knows whether it will train.
  const bool on_folder = UsesStateFolder(options.connect);
  if (on_folder) HoldStopSignals();
  ABSL_ASSIGN_OR_RETURN(Connection connection,
                        Connect(options.connect, options.cluster));
  ABSL_ASSIGN_OR_RETURN(const v1::Run run,
                        connection.client.Inspect(options.run));
  ABSL_ASSIGN_OR_RETURN(const v1::JobSpec job, AmendedJob(options, run));
  if (connection.cluster) return ResumeHere(options, connection, run, job);
  if (on_folder) ReleaseStopSignals();
  return ResumeOnCluster(options, connection, run, job);
}

}  // namespace

void AddResumeCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "resume", "Go on with a run; in a state folder, train it here", Resume);
  AddRunFlags(command, options);
  command.add_option("--epochs", options.epochs, "The new total of epochs")
      ->check(CLI::PositiveNumber);
  AddSetFlag(command, options.overrides,
             "Change the paths, workers or checkpoint settings");
  AddWaitFlags(command, options.wait, options.output);
  AddLocalClusterFlags(command, options.cluster);
  AddTensorBoardFlag(command, options.tensorboard);
  AddExamples(command,
              {"lockstep resume run-3 --epochs 200 -o houses.safetensors"});
}

}  // namespace lockstep::client
