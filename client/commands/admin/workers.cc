// `lockstep workers`: lists the workers that are attached to a coordinator.
#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/shared_flags.h"
#include "client/display/run_report.h"

namespace lockstep::client {
namespace {

absl::Status ListWorkers(const QueryOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(options.connect));
  ABSL_ASSIGN_OR_RETURN(const v1::WorkerList list,
                        connection.client.ListWorkers());
  PrintWorkers(list, options.json);
  return absl::OkStatus();
}

}  // namespace

void AddWorkersCommand(CommandSet& commands) {
  auto [command, options] =
      commands.Add("workers", "List the workers", ListWorkers);
  AddQueryFlags(command, options);
  AddExamples(command, {"lockstep workers --coordinator head:7070"});
}

}  // namespace lockstep::client
