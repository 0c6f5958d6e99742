#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/commands.h"
#include "client/connection.h"
#include "client/follow.h"
#include "client/model_report.h"
#include "client/run_report.h"
#include "common/job/locations.h"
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
  ABSL_ASSIGN_OR_RETURN(v1::Run run, connection.client.Inspect(arguments.run));
  ABSL_ASSIGN_OR_RETURN(const v1::Outcome outcome,
                        SaveFile(connection.client, run, arguments.output,
                                 arguments.checkpoint, arguments.epoch));
  if (arguments.epoch == 0 && Position(outcome) < Position(run.outcome()))
    std::cerr << "the newest checkpoint is damaged, so this is an older one\n";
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
