#include "client/local/connection.h"

#include <cstdlib>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/os/polling.h"
#include "common/rpc/address.h"
#include "common/rpc/port_record.h"
#include "common/rpc/state_folder.h"
#include "common/rpc/transport.h"

namespace lockstep::client {
namespace {

std::string NamedAddress(const ConnectOptions& options) {
  const char* const variable = std::getenv("LOCKSTEP_COORDINATOR");
  return options.coordinator.empty() && variable ? variable
                                                 : options.coordinator;
}

absl::StatusOr<Credentials> CredentialsFor(const std::string& address,
                                           const ConnectOptions& options) {
  // A local cluster has none: its socket's private folder keeps others out.
  if (IsPrivateAddress(address)) return Credentials();
  const std::optional<PortRecord> record =
      options.credentials.empty() ? PortRecord::Find(address) : std::nullopt;
  return record ? record->LoadCredentials(Role::kClient)
                : Credentials::Load(options.credentials, Role::kClient);
}

absl::StatusOr<Connection> ConnectTo(const std::string& address,
                                     const ConnectOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Credentials credentials,
                        CredentialsFor(address, options));
  return Connection{nullptr, CoordinatorClient(address, credentials)};
}

absl::StatusOr<Connection> ConnectToCluster(const ConnectOptions& options) {
  const std::string address = NamedAddress(options);
  if (address.empty()) {
    return BadInput(
        "no cluster is named; give --coordinator HOST:PORT or set "
        "LOCKSTEP_COORDINATOR, or use `lockstep train`");
  }
  ABSL_RETURN_IF_ERROR(CheckAddress(address));
  return ConnectTo(address, options);
}

}  // namespace

absl::StatusOr<Connection> ReachCluster(const ConnectOptions& options) {
  absl::StatusOr<Connection> connection;
  absl::Status answer;
  WaitUntil(absl::Seconds(3), [&] {
    connection = ConnectToCluster(options);
    answer = connection.ok() ? connection->client.ListWorkers().status()
                             : connection.status();
    return !absl::IsUnavailable(answer) ||
           !IsLocalAddress(NamedAddress(options));
  });
  ABSL_RETURN_IF_ERROR(answer);
  return connection;
}

bool UsesStateFolder(const ConnectOptions& options) {
  return !options.state.empty() || NamedAddress(options).empty();
}

absl::StatusOr<Connection> Connect(const ConnectOptions& options,
                                   const LocalClusterOptions& local) {
  if (!UsesStateFolder(options)) return ConnectToCluster(options);
  const std::string state = StateFolderOrDefault(options.state);
  // A folder that has lost its journal but has checkpoints passes this check,
  // so that the coordinator can say how to get the runs back.
  if (!HoldsState(state) && local.mirror.empty()) {
    return BadInput(
        "%s holds no runs; give --state DIR, or --coordinator HOST:PORT for a "
        "cluster",
        state);
  }
  ABSL_RETURN_IF_ERROR(LocalCluster::CheckOptions(local));
  ABSL_ASSIGN_OR_RETURN(FolderClaim claim, FolderClaim::Take(state));
  if (claim.role() == FolderClaim::Role::kHost) {
    ABSL_ASSIGN_OR_RETURN(auto cluster,
                          LocalCluster::Start(std::move(claim), local));
    const CoordinatorClient client(cluster->address());
    return Connection{std::move(cluster), client};
  }
  // Only now is it known that a coordinator serves the folder. Otherwise the
  // recorded address would be stale, and might lead to another cluster.
  const std::string address = ReadAddress(state);
  if (address.empty()) return FolderInUseError(state);
  ABSL_ASSIGN_OR_RETURN(Connection connection, ConnectTo(address, options));
  if (claim.role() == FolderClaim::Role::kGuest)
    connection.guest_claim = std::move(claim);
  return connection;
}

}  // namespace lockstep::client
