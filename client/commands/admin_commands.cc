#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/commands/commands.h"
#include "client/display/model_report.h"
#include "client/display/run_report.h"
#include "client/local/connection.h"
#include "client/runs/follow.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/job/run_state.h"

namespace lockstep::client {
namespace {

absl::Status StopRun(const Arguments& arguments,
                     decltype(&CoordinatorClient::Pause) stop) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ABSL_ASSIGN_OR_RETURN(const v1::Run found,
                        connection.client.Inspect(arguments.run));
  while (true) {
    const absl::StatusOr<v1::Run> run =
        (connection.client.*stop)(found.id(), absl::Seconds(10));
    if (run.ok()) PrintRun(*run, arguments.json);
    if (!absl::IsDeadlineExceeded(run.status())) return run.status();
    std::cerr << "waiting for " << found.id()
              << " to end its step and save a checkpoint\n";
  }
}

// Or the one that ends --epoch. Updates `run` if it has lost a checkpoint.
absl::StatusOr<v1::Outcome> SaveNewest(const CoordinatorClient& client,
                                       v1::Run& run,
                                       const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(v1::Outcome outcome,
                        SaveFile(client, run, arguments.output,
                                 {.epoch = arguments.epoch,
                                  .whole_state = arguments.checkpoint,
                                  .or_older = true}));
  if (arguments.epoch > 0 || Position(outcome) >= Position(run.outcome()))
    return outcome;
  ABSL_ASSIGN_OR_RETURN(run, client.Inspect(run.id()));
  std::cerr << absl::StrFormat(
      "note: the newest checkpoint is damaged or missing, so this is the older "
      "one "
      "of step %s\n",
      Grouped(outcome.steps()));
  return outcome;
}

absl::StatusOr<v1::Outcome> SaveBest(const CoordinatorClient& client,
                                     v1::Run& run, const Arguments& arguments) {
  const int64_t best = run.best_epoch();
  if (best == 0) {
    return absl::FailedPreconditionError(
        absl::StrFormat("%s has no best epoch: it is %s, and has saved none",
                        run.id(), StateName(run.state())));
  }
  // Early stopping keeps the best weights in every later checkpoint.
  const bool kept = !arguments.checkpoint &&
                    !run.job().checkpoint().has_keep_best() &&
                    run.job().has_early_stopping() &&
                    run.job().early_stopping().restore_best_weights();
  absl::StatusOr<v1::Outcome> outcome =
      SaveFile(client, run, arguments.output,
               {.epoch = kept ? 0 : best, .whole_state = arguments.checkpoint});
  if (outcome.ok()) {
    std::cerr << absl::StrFormat("the best epoch by %s is %d\n", run.best_by(),
                                 kept ? outcome->delivered_epoch() : best);
  }
  if (!absl::IsFailedPrecondition(outcome.status())) return outcome;
  // It may just have made way for a better one.
  ABSL_ASSIGN_OR_RETURN(run, client.Inspect(run.id()));
  if (run.best_epoch() != best) return SaveBest(client, run, arguments);
  return absl::FailedPreconditionError(absl::StrFormat(
      "the best epoch of %s by %s is %d, and its checkpoint was not kept; "
      "train with checkpoint.keep_best, or again with --set epochs=%d",
      run.id(), run.best_by(), best, best));
}

}  // namespace

absl::Status ListRuns(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ABSL_ASSIGN_OR_RETURN(const v1::RunList list, connection.client.List());
  PrintRuns(list, arguments.json);
  return absl::OkStatus();
}

absl::Status ListWorkers(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ABSL_ASSIGN_OR_RETURN(const v1::WorkerList list,
                        connection.client.ListWorkers());
  PrintWorkers(list, arguments.json);
  return absl::OkStatus();
}

absl::Status Inspect(const Arguments& arguments) {
  if (std::error_code ignored;
      arguments.run.ends_with(".safetensors") || HasScheme(arguments.run) ||
      std::filesystem::is_regular_file(arguments.run, ignored)) {
    ABSL_ASSIGN_OR_RETURN(const Model model, LoadModel(arguments.run));
    PrintModel(model, arguments.json);
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ABSL_ASSIGN_OR_RETURN(const v1::Run run,
                        connection.client.Inspect(arguments.run));
  arguments.json ? PrintRun(run, /*json=*/true) : PrintRunInFull(run);
  return absl::OkStatus();
}

absl::Status Watch(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(Connection connection, Connect(arguments));
  ABSL_ASSIGN_OR_RETURN(const v1::Run run,
                        connection.client.Inspect(arguments.run));
  if (connection.cluster && !HasEnded(run.state()))
    return NothingIsTraining(run);
  Follower follower(connection.client, arguments.tensorboard);
  follower.AsGuest(std::move(connection.visit));
  return follower.Finish(run, "", arguments.json);
}

absl::Status Pause(const Arguments& arguments) {
  return StopRun(arguments, &CoordinatorClient::Pause);
}

absl::Status Cancel(const Arguments& arguments) {
  return StopRun(arguments, &CoordinatorClient::Cancel);
}

absl::Status Fetch(const Arguments& arguments) {
  ABSL_RETURN_IF_ERROR(CheckModelPath(arguments.output));
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  const CoordinatorClient& client = connection.client;
  ABSL_ASSIGN_OR_RETURN(v1::Run run, client.Inspect(arguments.run));
  ABSL_ASSIGN_OR_RETURN(const v1::Outcome outcome,
                        arguments.best ? SaveBest(client, run, arguments)
                                       : SaveNewest(client, run, arguments));
  // Describe the file, however far the run has got since.
  *run.mutable_outcome() = outcome;
  *run.mutable_metrics() = outcome.metrics();
  run.set_steps(outcome.steps());
  run.set_epochs(outcome.epochs());
  PrintRun(run, arguments.json, arguments.output);
  return absl::OkStatus();
}

absl::Status Delete(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(arguments));
  ABSL_ASSIGN_OR_RETURN(const v1::Run run,
                        connection.client.Delete(arguments.run));
  if (arguments.json) {
    PrintRun(run, /*json=*/true);
  } else {
    std::cout << "deleted " << run.id() << '\n';
  }
  return absl::OkStatus();
}

}  // namespace lockstep::client
