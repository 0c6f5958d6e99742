// Finds the coordinator that a command should talk to: a cluster's, named by
// its address, or that of a state folder, which is started if none is running.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/local/folder_claim.h"
#include "client/local/local_cluster.h"
#include "client/remote/coordinator_client.h"

namespace lockstep::client {

// Where to connect. Each field is empty if the user did not give it.
struct ConnectOptions {
  std::string coordinator;  // An address, such as HOST:PORT.
  std::string credentials;  // A folder from `lockstep init-cluster`.
  std::string state;        // A state folder.
};

// A coordinator, and whatever keeps it running while this object lives.
struct Connection {
  // Set if this command had to start the state folder's coordinator itself.
  std::unique_ptr<LocalCluster> cluster;
  CoordinatorClient client;
  // Set if the coordinator belongs to another command, such as a `lockstep
  // train`, and ends with that command.
  std::optional<FolderClaim> guest_claim;
};

// Takes the first of --state, --coordinator, $LOCKSTEP_COORDINATOR and the
// folder .lockstep. `local` applies if it has to start a coordinator. A wrong
// address shows only in the first call to the client.
absl::StatusOr<Connection> Connect(const ConnectOptions& options,
                                   const LocalClusterOptions& local = {});

// Whether Connect() would choose a state folder.
bool UsesStateFolder(const ConnectOptions& options);

// Connects to --coordinator or $LOCKSTEP_COORDINATOR, never to a state folder,
// and fails unless the coordinator answers. One on this machine gets a few
// seconds, since the previous line of a script may have just started it.
absl::StatusOr<Connection> ReachCluster(const ConnectOptions& options);

}  // namespace lockstep::client
