// `lockstep pause` and `lockstep cancel`: stop a run, and wait until it has
// saved a checkpoint.
#include <iostream>

#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/shared_flags.h"
#include "client/display/run_report.h"

namespace lockstep::client {
namespace {

// Asks again every ten seconds, so that a long wait is not silent.
absl::Status StopRun(const RunOptions& options,
                     decltype(&CoordinatorClient::Pause) stop) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(options.connect));
  // A job's name could come to mean a newer run between two requests.
  ABSL_ASSIGN_OR_RETURN(const v1::Run found,
                        connection.client.Inspect(options.run));
  while (true) {
    const absl::StatusOr<v1::Run> run =
        (connection.client.*stop)(found.id(), absl::Seconds(10));
    if (run.ok()) PrintRun(*run, options.json);
    if (!absl::IsDeadlineExceeded(run.status())) return run.status();
    std::cerr << "waiting for " << found.id()
              << " to end its step and save a checkpoint\n";
  }
}

absl::Status Pause(const RunOptions& options) {
  return StopRun(options, &CoordinatorClient::Pause);
}

absl::Status Cancel(const RunOptions& options) {
  return StopRun(options, &CoordinatorClient::Cancel);
}

}  // namespace

void AddPauseCommand(CommandSet& commands) {
  auto [command, options] =
      commands.Add("pause", "Save a run's state and free its workers", Pause);
  AddRunFlags(command, options);
  AddExamples(command, {"lockstep pause run-3"});
}

void AddCancelCommand(CommandSet& commands) {
  auto [command, options] =
      commands.Add("cancel", "End a run, and keep what it has learned", Cancel);
  AddRunFlags(command, options);
  AddExamples(command, {"lockstep cancel run-3"});
}

}  // namespace lockstep::client
