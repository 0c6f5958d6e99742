// `lockstep watch`: follows a run that something else is training.
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/shared_flags.h"
#include "client/runs/run_watcher.h"
#include "common/job/run_state.h"

namespace lockstep::client {
namespace {

struct WatchCommandOptions : RunOptions {
  std::string tensorboard;
};

absl::Status Watch(const WatchCommandOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Connection connection, Connect(options.connect));
  ABSL_ASSIGN_OR_RETURN(const v1::Run run,
                        connection.client.Inspect(options.run));
  // A coordinator that this command had to start has no workers.
  if (connection.cluster && !HasEnded(run.state()))
    return NothingIsTrainingError(run);
  RunWatcher watcher(connection.client, {.tensorboard = options.tensorboard,
                                         .json = options.json});
  watcher.SetGuestClaim(std::move(connection.guest_claim));
  return watcher.WatchToEnd(run);
}

}  // namespace

void AddWatchCommand(CommandSet& commands) {
  auto [command, options] =
      commands.Add("watch", "Show a run's progress until it ends", Watch);
  AddRunFlags(command, options);
  AddTensorBoardFlag(command, options.tensorboard);
  AddExamples(command, {"lockstep watch run-3 --tensorboard logs"});
}

}  // namespace lockstep::client
