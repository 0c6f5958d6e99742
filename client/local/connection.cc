#include "client/local/connection.h"

#include <cstdlib>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/os/waiting.h"
#include "common/rpc/local_credentials.h"
#include "common/rpc/state_files.h"
#include "common/rpc/transport.h"

namespace lockstep::client {
namespace {

std::string NamedAddress(const Arguments& arguments) {
  const char* const variable = std::getenv("LOCKSTEP_COORDINATOR");
  return arguments.coordinator.empty() && variable ? variable
                                                   : arguments.coordinator;
}

absl::StatusOr<Credentials> CredentialsFor(const std::string& address,
                                           const Arguments& arguments) {
  // A local cluster's folder is what keeps others out.
  if (IsPrivateAddress(address)) return Credentials();
  const std::optional<PortRecord> record =
      arguments.credentials.empty() ? PortRecord::Find(address) : std::nullopt;
  return record ? record->LoadCredentials(Role::kClient)
                : Credentials::Load(arguments.credentials, Role::kClient);
}

absl::StatusOr<Connection> ConnectTo(const std::string& address,
                                     const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Credentials credentials,
                        CredentialsFor(address, arguments));
  return Connection{nullptr, CoordinatorClient(address, credentials)};
}

}  // namespace

absl::StatusOr<Connection> ConnectToCluster(const Arguments& arguments) {
  const std::string address = NamedAddress(arguments);
  if (address.empty()) {
    return BadInput(
        "no cluster is named; give --coordinator HOST:PORT or set "
        "LOCKSTEP_COORDINATOR, or use `lockstep train`");
  }
  ABSL_RETURN_IF_ERROR(CheckAddress(address));
  return ConnectTo(address, arguments);
}

absl::StatusOr<Connection> ReachCluster(const Arguments& arguments) {
  absl::StatusOr<Connection> connection;
  absl::Status answer;
  WaitUntil(absl::Seconds(3), [&] {
    connection = ConnectToCluster(arguments);
    answer = connection.ok() ? connection->client.ListWorkers().status()
                             : connection.status();
    return !absl::IsUnavailable(answer) ||
           !IsLocalAddress(NamedAddress(arguments));
  });
  ABSL_RETURN_IF_ERROR(answer);
  return connection;
}

std::string StateFolder(const Arguments& arguments) {
  return arguments.state.empty() ? kDefaultState : arguments.state;
}

bool UsesStateFolder(const Arguments& arguments) {
  return !arguments.state.empty() || NamedAddress(arguments).empty();
}

absl::StatusOr<Connection> Connect(const Arguments& arguments) {
  if (!UsesStateFolder(arguments)) return ConnectToCluster(arguments);
  const std::string state = StateFolder(arguments);
  // With checkpoints alone, the coordinator says how to get the runs back.
  if (!HoldsState(state)) {
    return BadInput(
        "%s holds no runs; give --state DIR, or --coordinator HOST:PORT for a "
        "cluster",
        state);
  }
  ABSL_RETURN_IF_ERROR(LocalCluster::CheckDashboard(arguments.dashboard));
  ABSL_ASSIGN_OR_RETURN(FolderClaim claim, FolderClaim::Take(state));
  if (claim.kind() == FolderClaim::Kind::kHost) {
    ABSL_ASSIGN_OR_RETURN(
        auto cluster, LocalCluster::Start(std::move(claim), arguments.reduce,
                                          arguments.dashboard));
    const CoordinatorClient client(cluster->address());
    return Connection{std::move(cluster), client};
  }
  // The recorded address is tried only now, since a stale one may by now be
  // another cluster's.
  const std::string address = ReadAddress(state);
  if (address.empty()) return FolderIsInUse(state);
  ABSL_ASSIGN_OR_RETURN(Connection connection, ConnectTo(address, arguments));
  if (claim.kind() == FolderClaim::Kind::kGuest)
    connection.visit = std::move(claim);
  return connection;
}

}  // namespace lockstep::client
