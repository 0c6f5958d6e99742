#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "client/commands/commands.h"
#include "client/local/folder_claim.h"
#include "client/local/local_cluster.h"
#include "client/remote/coordinator_client.h"

namespace lockstep::client {

struct Connection {
  // Set if a coordinator had to be started to read a state folder.
  std::unique_ptr<LocalCluster> cluster;
  CoordinatorClient client;
  // Set if the coordinator is that of a `lockstep train`, and ends with it.
  std::optional<FolderClaim> visit;
};

// To --coordinator, or else $LOCKSTEP_COORDINATOR.
absl::StatusOr<Connection> ConnectToCluster(const Arguments& arguments);
// Also fails unless the coordinator answers. One on this machine gets a few
// seconds, since the line before in a script may have started it.
absl::StatusOr<Connection> ReachCluster(const Arguments& arguments);

// As ConnectToCluster, but --state comes before the variable, and .lockstep
// after it.
absl::StatusOr<Connection> Connect(const Arguments& arguments);
bool UsesStateFolder(const Arguments& arguments);

std::string StateFolder(const Arguments& arguments);

}  // namespace lockstep::client
