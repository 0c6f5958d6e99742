#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/coordinator_client.h"
#include "common/os/files.h"
#include "common/os/process.h"

namespace lockstep::client {

inline constexpr char kDefaultState[] = ".lockstep";

// Whether a LocalCluster made the address.
bool IsPrivateAddress(std::string_view address);

// The real daemons, on a private Unix socket, with their logs in the state
// folder. They end with this object or, failing that, with this process. Use it
// only from the main thread.
class LocalCluster {
 public:
  // With an address for the `dashboard`, it prints that one's URL.
  static absl::StatusOr<std::unique_ptr<LocalCluster>> Start(
      const std::string& state, const std::string& reduce,
      const std::string& dashboard);

  ~LocalCluster();

  // Until this is called, other commands on the folder wait for this cluster to
  // end. Afterwards they use its coordinator.
  void Stay() { turn_.reset(); }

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

    absl::Status Start();
    // Returns whether it had to.
    absl::StatusOr<bool> Revive();
    // Its last words, if it has ended.
    absl::Status Check() const;
  };

  LocalCluster() = default;
  Daemon NewDaemon(const std::string& program, const std::string& name,
                   std::vector<std::string> flags) const;

  std::unique_ptr<FileLock> turn_;
  std::string state_;
  std::string address_;
  std::unique_ptr<PrivateFolder> sockets_;
  Daemon coordinator_;
  int coordinator_restarts_ = 0;
  std::vector<Daemon> workers_;
};

}  // namespace lockstep::client
