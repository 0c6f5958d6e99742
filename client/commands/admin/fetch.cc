// `lockstep fetch`: writes a run's model or checkpoint to a file, whether or
// not the run has ended.
#include <iostream>
#include <string>

#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/output_path.h"
#include "client/commands/shared_flags.h"
#include "client/display/run_report.h"
#include "client/runs/fetch.h"
#include "common/base/messages.h"
#include "common/job/run_state.h"

namespace lockstep::client {
namespace {

struct FetchCommandOptions : RunOptions {
  std::string output;
  bool checkpoint = false;
  int epoch = 0;  // Zero means the newest checkpoint.
  bool best = false;
};

// Refreshes `run` if that turns out to have changed.
absl::StatusOr<v1::Outcome> FetchChosen(const FetchCommandOptions& options,
                                        const CoordinatorClient& client,
                                        v1::Run& run) {
  if (options.best)
    return FetchBestToFile(client, run, options.output, options.checkpoint);
  ABSL_ASSIGN_OR_RETURN(v1::Outcome outcome,
                        FetchToFile(client, run, options.output,
                                    {.epoch = options.epoch,
                                     .whole_state = options.checkpoint,
                                     .accept_older = true}));
  if (options.epoch > 0 || Position(outcome) >= Position(run.outcome()))
    return outcome;
  ABSL_ASSIGN_OR_RETURN(run, client.Inspect(run.id()));
  std::cerr << absl::StrFormat(
      "note: the newest checkpoint is damaged or missing, so this is the older "
      "one of step %s\n",
      Grouped(outcome.steps()));
  return outcome;
}

absl::Status Fetch(const FetchCommandOptions& options) {
  ABSL_RETURN_IF_ERROR(CheckModelPath(options.output));
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(options.connect));
  ABSL_ASSIGN_OR_RETURN(v1::Run run, connection.client.Inspect(options.run));
  ABSL_ASSIGN_OR_RETURN(const v1::Outcome outcome,
                        FetchChosen(options, connection.client, run));
  // The report describes the file, however far the run has got since.
  *run.mutable_outcome() = outcome;
  *run.mutable_metrics() = outcome.metrics();
  run.set_steps(outcome.steps());
  run.set_epochs(outcome.epochs());
  PrintRun(run, options.json, options.output);
  return absl::OkStatus();
}

}  // namespace

void AddFetchCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "fetch", "Write a run's model, as far as it has got, to a file", Fetch);
  AddRunFlags(command, options);
  AddOutputFlag(command, options.output, "The file to write")->required();
  command.add_flag("--checkpoint", options.checkpoint,
                   "Write the whole training state, for --resume-from");
  command
      .add_option("--epoch", options.epoch,
                  "Take the checkpoint that ends this epoch")
      ->type_name("N")
      ->check(CLI::PositiveNumber);
  command
      .add_flag("--best", options.best,
                "Take the best epoch's, by checkpoint.keep_best, early "
                "stopping or else the loss")
      ->excludes("--epoch");
  AddExamples(command, {"lockstep fetch run-3 -o houses.safetensors",
                        "lockstep fetch run-3 --best -o houses.safetensors"});
}

}  // namespace lockstep::client
