// A coordinator and workers on this machine, for `lockstep train` and for any
// command that reads a state folder. They are the same daemons as on a real
// cluster, so training has only one code path.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/local/daemon_process.h"
#include "client/local/folder_claim.h"
#include "client/remote/coordinator_client.h"
#include "common/files/private_folder.h"

namespace lockstep::client {

struct LocalClusterOptions {
  // Zero if the user did not say. The caller of StartWorkers() chooses then.
  int workers = 0;
  // For each worker. Zero divides the cores evenly among the workers.
  int threads = 0;
  std::string device = "cpu";
  // Who adds up gradients: the coordinator's --reduce.
  std::string reduce = "auto";
  // The address at which to serve the dashboard, or empty for none.
  std::string dashboard;
  // The coordinator's --mirror, or empty.
  std::string mirror;
};

// The daemons listen on Unix sockets in a private folder, and log to the state
// folder. They end with this object or, failing that, with this process. Use it
// only from the main thread: the kernel ties a child's life to the thread that
// started it.
class LocalCluster {
 public:
  // Refuses options that cannot work. Call it before FolderClaim::Take(), so
  // that a mistyped command creates no folder.
  static absl::Status CheckOptions(const LocalClusterOptions& options);

  // Starts the coordinator and waits until it listens, then prints the URL of
  // any dashboard. Fails with ErrorKind::kFolderInUse unless `claim` is a
  // host's.
  static absl::StatusOr<std::unique_ptr<LocalCluster>> Start(
      FolderClaim claim, const LocalClusterOptions& options);

  // Checks the options, claims the folder `state`, starts the coordinator and
  // admits guests: the whole start of a command that will train.
  static absl::StatusOr<std::unique_ptr<LocalCluster>> StartShared(
      const std::string& state, const LocalClusterOptions& options);

  // Waits for the guests, and then stops the daemons. It also waits for a
  // mirror, and warns on stderr if that is left behind.
  ~LocalCluster();

  const std::string& address() const { return address_; }
  const LocalClusterOptions& options() const { return options_; }

  // Until this is called, other commands on the folder wait for this cluster to
  // end. Afterwards they use its coordinator.
  void AdmitGuests() { claim_.AdmitGuests(); }

  // Returns once `client` shows that all `count` workers have attached.
  absl::Status StartWorkers(int count, const CoordinatorClient& client);

  // Call it regularly. Fails if a daemon cannot be kept alive.
  absl::Status RestartDeadDaemons();

 private:
  LocalCluster(FolderClaim claim, LocalClusterOptions options,
               std::unique_ptr<PrivateFolder> sockets);

  DaemonProcess NewDaemon(const std::string& program, const std::string& name,
                          std::vector<std::string> flags) const;
  absl::Status StartCoordinator();

  // Declared first, so that the folder is given up only after the daemons end.
  FolderClaim claim_;
  const LocalClusterOptions options_;
  const std::unique_ptr<PrivateFolder> sockets_;
  const std::string address_;
  DaemonProcess coordinator_;
  bool has_listened_ = false;
  int coordinator_restarts_ = 0;
  std::vector<DaemonProcess> workers_;
};

}  // namespace lockstep::client
