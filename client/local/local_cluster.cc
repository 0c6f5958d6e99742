#include "client/local/local_cluster.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "common/os/program.h"
#include "common/os/waiting.h"
#include "common/rpc/state_files.h"
#include "common/rpc/transport.h"

namespace lockstep::client {
namespace {

namespace fs = std::filesystem;

// Ends early if `started` fails.
absl::Status WaitForStart(std::string_view daemons, const std::string& state,
                          absl::Duration limit,
                          absl::FunctionRef<absl::StatusOr<bool>()> started) {
  absl::StatusOr<bool> answer;
  const auto settled = [&] {
    answer = started();
    return answer.value_or(true);
  };
  // On a busy machine, this much is not worth a word.
  if (WaitUntil(absl::Seconds(2), settled)) return answer.status();
  ABSL_RETURN_IF_ERROR(
      WaitAloud(absl::StrFormat("%s to start; the logs are in %s", daemons,
                                (fs::path(state) / "logs").string()),
                limit, settled));
  return answer.status();
}

// What a killed command could not remove itself.
void RemoveStaleSocket(std::string_view address) {
  const fs::path socket = absl::StripPrefix(address, "unix:");
  std::error_code ignored;
  if (!IsPrivateAddress(address) || !fs::is_socket(socket, ignored)) return;
  // The workers' sockets lie beside it.
  for (const auto& entry :
       fs::directory_iterator(socket.parent_path(), ignored)) {
    if (entry.is_socket(ignored)) fs::remove(entry, ignored);
  }
  fs::remove(socket.parent_path(), ignored);
}

}  // namespace

absl::Status LocalCluster::CheckDashboard(const std::string& address) {
  if (address.empty()) return absl::OkStatus();
  if (const absl::Status form = CheckWebAddress(address); !form.ok())
    return BadInput("--dashboard: %s", form.message());
  if (IsLocalAddress(address)) return absl::OkStatus();
  return BadInput(
      "--dashboard: a local cluster has no credentials, so it serves only "
      "this machine; use 127.0.0.1:PORT, and an SSH tunnel from elsewhere");
}

absl::StatusOr<std::unique_ptr<LocalCluster>> LocalCluster::Start(
    FolderClaim claim, const std::string& reduce,
    const std::string& dashboard) {
  const std::string state = claim.state();
  if (claim.kind() != FolderClaim::Kind::kHost) return FolderIsInUse(state);

  auto cluster = absl::WrapUnique(new LocalCluster(std::move(claim)));
  const std::string earlier_address = ReadAddress(state);
  ABSL_ASSIGN_OR_RETURN(cluster->sockets_, PrivateFolder::Create());
  cluster->address_ =
      absl::StrCat("unix:", cluster->sockets_->path(), "/socket");
  cluster->coordinator_ = cluster->NewDaemon(
      "lockstep-coordinator", "coordinator",
      {"--listen", cluster->address_, "--state=" + state, "--reduce", reduce,
       "--all-workers", "--max-upload=1024TiB", "--dashboard", dashboard});
  ABSL_RETURN_IF_ERROR(cluster->coordinator_.Start());
  // Its journal may be of any length.
  ABSL_RETURN_IF_ERROR(
      WaitForStart("the coordinator", state, absl::InfiniteDuration(),
                   [&]() -> absl::StatusOr<bool> {
                     ABSL_RETURN_IF_ERROR(cluster->coordinator_.Check());
                     return ReadAddress(state) == cluster->address_;
                   }));
  RemoveStaleSocket(earlier_address);
  if (!dashboard.empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::string url,
                          ReadFile(DashboardFile(state), 4096));
    MakeLogPrivate();
    std::cerr << "dashboard: " << url;
  }
  return cluster;
}

absl::Status LocalCluster::StartWorkers(int count, int threads,
                                        const std::string& device,
                                        const CoordinatorClient& client) {
  for (int i = 1; i <= count; ++i) {
    const std::string name = absl::StrCat("worker-", i);
    workers_.push_back(
        NewDaemon("lockstep-worker", name,
                  {"--coordinator", address_, "--name", name, "--threads",
                   absl::StrCat(threads), "--device=" + device}));
    ABSL_RETURN_IF_ERROR(workers_.back().Start());
  }
  return WaitForStart("the workers", claim_.state(), absl::Minutes(2),
                      [&]() -> absl::StatusOr<bool> {
                        for (const Daemon& worker : workers_)
                          ABSL_RETURN_IF_ERROR(worker.Check());
                        ABSL_ASSIGN_OR_RETURN(const v1::WorkerList attached,
                                              client.ListWorkers());
                        return attached.workers_size() >= count;
                      });
}

LocalCluster::~LocalCluster() {
  if (!coordinator_.process) return;
  claim_.WaitForClients();
  workers_.clear();
  // The coordinator gets a moment to finish its replies to watchers.
  coordinator_.process->Signal(SIGTERM);
  WaitUntil(absl::Milliseconds(500),
            [this] { return coordinator_.process->Poll().has_value(); });
}

absl::Status LocalCluster::Tend() {
  // The coordinator limits how often a run may lose its workers.
  for (Daemon& worker : workers_)
    ABSL_RETURN_IF_ERROR(worker.Revive().status());
  constexpr int kMaxRestarts = 5;
  if (coordinator_restarts_ == kMaxRestarts) return coordinator_.Check();
  ABSL_ASSIGN_OR_RETURN(const bool restarted, coordinator_.Revive());
  coordinator_restarts_ += restarted;
  return absl::OkStatus();
}

absl::StatusOr<bool> LocalCluster::Daemon::Revive() {
  const std::optional<int> code = process->Poll();
  // One that exits with an error would only do so again.
  if (code) ABSL_RETURN_IF_ERROR(*code == 1 || *code == 2 ? Check() : Start());
  return code.has_value();
}

LocalCluster::Daemon LocalCluster::NewDaemon(
    const std::string& program, const std::string& name,
    std::vector<std::string> flags) const {
  flags.insert(flags.begin(), {SiblingProgram(program), "--parent",
                               absl::StrCat(getpid()), "--credentials", ""});
  return {.command = std::move(flags),
          .log = fs::path(claim_.state()) / "logs" / (name + ".log")};
}

absl::Status LocalCluster::Daemon::Start() {
  std::error_code absent;
  const uintmax_t size = fs::file_size(log, absent);
  log_start = absent ? 0 : size;
  ABSL_ASSIGN_OR_RETURN(process, Process::Start(command, log));
  return absl::OkStatus();
}

absl::Status LocalCluster::Daemon::Check() const {
  const std::optional<int> code = process->Poll();
  if (!code) return absl::OkStatus();
  std::ifstream lines(log);
  lines.seekg(static_cast<std::streamoff>(log_start));
  // Its other threads may have logged more after that line.
  for (std::string line; *code <= 2 && std::getline(lines, line);) {
    std::string_view said = line;
    if (!absl::ConsumePrefix(&said, "error: ")) continue;
    return *code == 2 ? absl::InvalidArgumentError(said)
                      : absl::InternalError(said);
  }
  return absl::InternalError(
      absl::StrFormat("%s ended with code %d; see %s", command[0], *code, log));
}

}  // namespace lockstep::client
