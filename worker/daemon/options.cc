#include "worker/daemon/options.h"

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/rpc/address.h"
#include "common/rpc/transport.h"

namespace lockstep::worker {

absl::StatusOr<Access> Access::Of(const WorkerOptions& options) {
  Access access;
  ABSL_ASSIGN_OR_RETURN(
      access.credentials,
      Credentials::Load(options.credentials_folder, Role::kWorker));
  if (access.credentials.secured() || !options.data_roots.empty()) {
    ABSL_ASSIGN_OR_RETURN(access.roots, DataRoots::Only(options.data_roots));
  }
  const NetworkOptions& network = options.network;
  ABSL_RETURN_IF_ERROR(CheckAddress(network.coordinator));
  if (!network.advertise.empty())
    ABSL_RETURN_IF_ERROR(CheckAddress(network.advertise));
  if (network.advertise.empty() && (network.listen.starts_with("0.0.0.0:") ||
                                    network.listen.starts_with("[::]:"))) {
    return BadInput(
        "other workers cannot connect to %s; say with --advertise where they "
        "reach this one",
        network.listen);
  }
  for (const std::string& address : {network.listen, network.metrics}) {
    if (!address.empty()) {
      ABSL_RETURN_IF_ERROR(
          CheckExposure(address, access.credentials, network.insecure));
    }
  }
  return access;
}

}  // namespace lockstep::worker
