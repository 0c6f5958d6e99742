#include "client/local/local_cluster.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/remote/error_kind.h"
#include "common/base/messages.h"
#include "common/files/file_lock.h"
#include "common/files/read_file.h"
#include "common/os/polling.h"
#include "common/os/program.h"
#include "common/os/resource_limits.h"
#include "common/rpc/address.h"
#include "common/rpc/state_folder.h"
#include "common/rpc/transport.h"
#include "glog/logging.h"

namespace lockstep::client {
namespace {

namespace fs = std::filesystem;

// Polls `started` until it is true or fails. A long wait is announced on
// stderr.
absl::Status WaitForStart(std::string_view daemons, const std::string& state,
                          absl::Duration limit,
                          absl::FunctionRef<absl::StatusOr<bool>()> started) {
  absl::StatusOr<bool> answer;
  const auto settled = [&] {
    answer = started();
    return answer.value_or(true);
  };
  // Two seconds are normal on a busy machine, and not worth a message.
  if (WaitUntil(absl::Seconds(2), settled)) return answer.status();
  ABSL_RETURN_IF_ERROR(
      WaitWithNotice(absl::StrFormat("%s to start; the logs are in %s", daemons,
                                     (fs::path(state) / "logs").string()),
                     limit, settled));
  return answer.status();
}

// Removes the folder of sockets that a killed command left behind.
void RemoveStaleSocket(std::string_view address) {
  const fs::path socket = absl::StripPrefix(address, "unix:");
  std::error_code ignored;
  if (!IsPrivateAddress(address) || !fs::is_socket(socket, ignored)) return;
  // The workers' sockets lie beside the coordinator's.
  for (const auto& entry :
       fs::directory_iterator(socket.parent_path(), ignored)) {
    if (entry.is_socket(ignored)) fs::remove(entry, ignored);
  }
  fs::remove(socket.parent_path(), ignored);
}

}  // namespace

absl::Status LocalCluster::CheckOptions(const LocalClusterOptions& options) {
  const std::string& address = options.dashboard;
  if (address.empty()) return absl::OkStatus();
  if (const absl::Status form = CheckWebAddress(address); !form.ok())
    return BadInput("--dashboard: %s", form.message());
  if (IsLocalAddress(address)) return absl::OkStatus();
  return BadInput(
      "--dashboard: a local cluster has no credentials, so it serves only "
      "this machine; use 127.0.0.1:PORT, and an SSH tunnel from elsewhere");
}

absl::StatusOr<std::unique_ptr<LocalCluster>> LocalCluster::Start(
    FolderClaim claim, const LocalClusterOptions& options) {
  const std::string state = claim.state();
  if (claim.role() != FolderClaim::Role::kHost) return FolderInUseError(state);

  const std::string earlier_address = ReadAddress(state);
  ABSL_ASSIGN_OR_RETURN(auto sockets, PrivateFolder::Create());
  auto cluster = absl::WrapUnique(
      new LocalCluster(std::move(claim), options, std::move(sockets)));
  ABSL_RETURN_IF_ERROR(cluster->StartCoordinator());
  cluster->has_listened_ = true;
  RemoveStaleSocket(earlier_address);
  if (!options.dashboard.empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::string url,
                          ReadFile(DashboardFile(state), 4096));
    // The URL holds the dashboard's token.
    MakeLogPrivate();
    std::cerr << "dashboard: " << url;
  }
  return cluster;
}

absl::StatusOr<std::unique_ptr<LocalCluster>> LocalCluster::StartShared(
    const std::string& state, const LocalClusterOptions& options) {
  ABSL_RETURN_IF_ERROR(CheckOptions(options));
  ABSL_ASSIGN_OR_RETURN(FolderClaim claim, FolderClaim::Take(state));
  ABSL_ASSIGN_OR_RETURN(auto cluster, Start(std::move(claim), options));
  cluster->AdmitGuests();
  return cluster;
}

LocalCluster::LocalCluster(FolderClaim claim, LocalClusterOptions options,
                           std::unique_ptr<PrivateFolder> sockets)
    : claim_(std::move(claim)),
      options_(std::move(options)),
      sockets_(std::move(sockets)),
      address_(absl::StrCat("unix:", sockets_->path(), "/socket")),
      coordinator_(NewDaemon(
          "lockstep-coordinator", "coordinator",
          {"--listen", address_, "--state=" + claim_.state(), "--reduce",
           options_.reduce, "--all-workers", "--max-upload=1024TiB",
           "--dashboard", options_.dashboard, "--mirror", options_.mirror})) {}

LocalCluster::~LocalCluster() {
  if (!coordinator_.was_started()) return;
  claim_.WaitForGuests();
  workers_.clear();
  // The coordinator gets a moment to finish its replies to watchers.
  coordinator_.Terminate(absl::Milliseconds(500));
  if (options_.mirror.empty() || !has_listened_) return;
  absl::Status mirrored =
      WaitWithNotice("the mirror to catch up", absl::InfiniteDuration(),
                     [&] { return coordinator_.ExitCode().has_value(); });
  if (!mirrored.ok()) {
    mirrored = absl::AbortedError(
        "the mirror may lack the latest changes, so keep the state folder");
  } else if (coordinator_.ExitCode() != 0) {
    mirrored = coordinator_.CheckRunning();
  }
  if (!mirrored.ok()) std::cerr << "warning: " << mirrored.message() << '\n';
}

absl::Status LocalCluster::StartCoordinator() {
  const std::string& state = claim_.state();
  ABSL_RETURN_IF_ERROR(coordinator_.Start());
  const auto is_listening = [&]() -> absl::StatusOr<bool> {
    absl::Status running = coordinator_.CheckRunning();
    if (running.ok()) return ReadAddress(state) == address_;
    // A standalone coordinator takes no claim, so it may have got in first.
    if (FileLock::IsTaken(LockFile(state)))
      return WithErrorKind(std::move(running), ErrorKind::kFolderInUse);
    return running;
  };
  // There is no limit, because the journal to replay may be of any length.
  return WaitForStart("the coordinator", state, absl::InfiniteDuration(),
                      is_listening);
}

absl::Status LocalCluster::StartWorkers(int count,
                                        const CoordinatorClient& client) {
  CHECK_GT(count, 0);
  const int threads = options_.threads > 0 ? options_.threads
                                           : std::max(UsableCores() / count, 1);
  for (int i = 1; i <= count; ++i) {
    const std::string name = absl::StrCat("worker-", i);
    workers_.push_back(
        NewDaemon("lockstep-worker", name,
                  {"--coordinator", address_, "--name", name, "--threads",
                   absl::StrCat(threads), "--memory-shares",
                   absl::StrCat(count), "--device=" + options_.device}));
    ABSL_RETURN_IF_ERROR(workers_.back().Start());
  }
  const auto have_attached = [&]() -> absl::StatusOr<bool> {
    for (const DaemonProcess& worker : workers_)
      ABSL_RETURN_IF_ERROR(worker.CheckRunning());
    ABSL_ASSIGN_OR_RETURN(const v1::WorkerList attached, client.ListWorkers());
    return attached.workers_size() >= count;
  };
  return WaitForStart("the workers", claim_.state(), absl::Minutes(2),
                      have_attached);
}

absl::Status LocalCluster::RestartDeadDaemons() {
  // Workers need no limit here: the coordinator fails a run that loses them too
  // often.
  for (DaemonProcess& worker : workers_)
    ABSL_RETURN_IF_ERROR(worker.RestartIfDead().status());
  constexpr int kMaxRestarts = 5;
  if (coordinator_restarts_ == kMaxRestarts) return coordinator_.CheckRunning();
  ABSL_ASSIGN_OR_RETURN(const bool restarted, coordinator_.RestartIfDead());
  coordinator_restarts_ += restarted;
  return absl::OkStatus();
}

DaemonProcess LocalCluster::NewDaemon(const std::string& program,
                                      const std::string& name,
                                      std::vector<std::string> flags) const {
  // The empty --credentials overrides $LOCKSTEP_CREDENTIALS.
  flags.insert(flags.begin(), {SiblingProgram(program), "--parent",
                               absl::StrCat(getpid()), "--credentials", ""});
  return DaemonProcess(std::move(flags),
                       fs::path(claim_.state()) / "logs" / (name + ".log"));
}

}  // namespace lockstep::client
