// `lockstep runs`: lists the runs of a cluster or a state folder.
#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/shared_flags.h"
#include "client/display/run_report.h"

namespace lockstep::client {
namespace {

absl::Status ListRuns(const QueryOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connect(options.connect));
  ABSL_ASSIGN_OR_RETURN(const v1::RunList list, connection.client.List());
  PrintRuns(list, options.json);
  return absl::OkStatus();
}

}  // namespace

void AddRunsCommand(CommandSet& commands) {
  auto [command, options] = commands.Add("runs", "List the runs", ListRuns);
  AddQueryFlags(command, options);
  AddExamples(command, {"lockstep runs --coordinator head:7070 --json"});
}

}  // namespace lockstep::client
