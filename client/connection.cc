#include "client/connection.h"

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/rpc/state_files.h"
#include "common/rpc/transport.h"
#include "common/text/messages.h"

namespace lockstep::client {
namespace {

std::string NamedAddress(const Arguments& arguments) {
  const char* const variable = std::getenv("LOCKSTEP_COORDINATOR");
  return arguments.coordinator.empty() && variable ? variable
                                                   : arguments.coordinator;
}

absl::StatusOr<Connection> ConnectTo(const std::string& address,
                                     const Arguments& arguments) {
  // A local cluster's folder is what keeps others out.
  ABSL_ASSIGN_OR_RETURN(
      const Credentials credentials,
      Credentials::Load(IsPrivateAddress(address) ? "" : arguments.credentials,
                        Role::kClient));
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

std::string StateFolder(const Arguments& arguments) {
  return arguments.state.empty() ? kDefaultState : arguments.state;
}

bool UsesStateFolder(const Arguments& arguments) {
  return !arguments.state.empty() || NamedAddress(arguments).empty();
}

absl::StatusOr<Connection> Connect(const Arguments& arguments) {
  if (!UsesStateFolder(arguments)) return ConnectToCluster(arguments);
  const std::string state = StateFolder(arguments);
  if (std::error_code ignored; !std::filesystem::is_directory(
          std::filesystem::path(state) / "journal", ignored)) {
    return BadInput(
        "%s holds no runs; give --state DIR, or --coordinator HOST:PORT for a "
        "cluster",
        state);
  }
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
