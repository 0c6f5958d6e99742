// `lockstep delete`: removes a stopped run from its coordinator.
#include <iostream>

#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/shared_flags.h"
#include "client/display/run_report.h"

namespace lockstep::client {
namespace {

absl::Status Delete(const RunOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(options.connect));
  ABSL_ASSIGN_OR_RETURN(const v1::Run run,
                        connection.client.Delete(options.run));
  if (options.json) {
    PrintRun(run, /*json=*/true);
  } else {
    std::cout << "deleted " << run.id() << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

void AddDeleteCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "delete", "Remove a stopped run and its checkpoints", Delete);
  AddRunFlags(command, options);
  AddExamples(command, {"lockstep delete run-3"});
}

}  // namespace lockstep::client
