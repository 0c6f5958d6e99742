#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "client/commands.h"
#include "client/coordinator_client.h"
#include "client/local_cluster.h"

namespace lockstep::client {

struct Connection {
  // Set if a coordinator had to be started to read a state folder.
  std::unique_ptr<LocalCluster> cluster;
  CoordinatorClient client;
  // Whether the coordinator is that of a `lockstep train`, and ends with it.
  bool to_another_command = false;
};

// To --coordinator, or else $LOCKSTEP_COORDINATOR.
absl::StatusOr<Connection> ConnectToCluster(const Arguments& arguments);

// The same, but --state comes before the variable, and .lockstep after it.
absl::StatusOr<Connection> Connect(const Arguments& arguments);
bool UsesStateFolder(const Arguments& arguments);

std::string StateFolder(const Arguments& arguments);

}  // namespace lockstep::client
