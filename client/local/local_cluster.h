#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/local/folder_claim.h"
#include "client/remote/coordinator_client.h"
#include "common/os/files.h"
#include "common/os/process.h"

namespace lockstep::client {

inline constexpr char kDefaultState[] = ".lockstep";

// The real daemons, on a private Unix socket, with their logs in the state
// folder. They end with this object or, failing that, with this process. Use it
// only from the main thread.
class LocalCluster {
 public:
  // Call it before claiming a folder, which makes that. Empty means none.
  static absl::Status CheckDashboard(const std::string& address);

  // Fails unless `claim` is a host's. With an address for the `dashboard`, it
  // prints that one's URL.
  static absl::StatusOr<std::unique_ptr<LocalCluster>> Start(
      FolderClaim claim, const std::string& reduce,
      const std::string& dashboard);

  ~LocalCluster();

  // Until this is called, other commands on the folder wait for this cluster to
  // end. Afterwards they use its coordinator.
  void Stay() { claim_.AdmitGuests(); }

  const std::string& address() const { return address_; }

  // Returns once `client` shows them all attached.
  absl::Status StartWorkers(int count, int threads, const std::string& device,
                            const CoordinatorClient& client);

  // Replaces daemons that have died. Fails if one cannot be kept alive.
  absl::Status Tend();

 private:
  struct Daemon {
    std::vector<std::string> command;
    std::string log;
    std::unique_ptr<Process> process;
    // Where its own lines begin, after those of the daemons before it.
    uintmax_t log_start = 0;

    absl::Status Start();
    // Returns whether it had to.
    absl::StatusOr<bool> Revive();
    // Its last words, if it has ended.
    absl::Status Check() const;
  };

  explicit LocalCluster(FolderClaim claim) : claim_(std::move(claim)) {}
  Daemon NewDaemon(const std::string& program, const std::string& name,
                   std::vector<std::string> flags) const;

  // Outlives the daemons.
  FolderClaim claim_;
  std::string address_;
  std::unique_ptr<PrivateFolder> sockets_;
  Daemon coordinator_;
  int coordinator_restarts_ = 0;
  std::vector<Daemon> workers_;
};

}  // namespace lockstep::client
