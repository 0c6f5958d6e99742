// `lockstep cluster`: keeps a local cluster running for others to submit to.
// The Python package starts one for each state folder.
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <string>

#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/shared_flags.h"
#include "client/runs/local_training.h"
#include "common/os/signals.h"

namespace lockstep::client {
namespace {

struct ClusterOptions {
  LocalClusterOptions cluster;
  std::string state;
  bool until_eof = false;
};

// Does not block. It discards whatever is waiting on standard input.
bool InputHasEnded() {
  pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  char ignored[4096];
  return poll(&input, 1, 0) > 0 &&
         read(STDIN_FILENO, ignored, sizeof(ignored)) <= 0;
}

absl::Status RunCluster(const ClusterOptions& options) {
  HoldStopSignals();
  ABSL_ASSIGN_OR_RETURN(
      const auto cluster,
      LocalCluster::StartShared(StateFolderOrDefault(options.state),
                                options.cluster));
  const CoordinatorClient client(cluster->address());
  ABSL_RETURN_IF_ERROR(PauseUnfinishedRuns(client));
  ABSL_RETURN_IF_ERROR(
      cluster->StartWorkers(std::max(options.cluster.workers, 1), client));
  std::cout << cluster->address() << '\n' << std::flush;
  while (!WaitForStopSignal(absl::Milliseconds(50)) &&
         !(options.until_eof && InputHasEnded()))
    ABSL_RETURN_IF_ERROR(cluster->RestartDeadDaemons());
  // Whoever was reading stderr may have gone, and the runs must still be saved.
  std::signal(SIGPIPE, SIG_IGN);
  return PauseUnfinishedRuns(client);
}

}  // namespace

void AddClusterCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "cluster", "Keep a cluster going on this machine, and print its address",
      RunCluster);
  AddLocalClusterFlags(command, options.cluster);
  AddStateFlag(command, options.state);
  command.add_flag("--until-eof", options.until_eof,
                   "Also stop when standard input ends");
  AddExamples(command, {"lockstep cluster --workers 4 --dashboard"});
}

}  // namespace lockstep::client
