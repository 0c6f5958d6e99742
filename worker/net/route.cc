#include "worker/net/route.h"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/files/private_folder.h"
#include "common/rpc/address.h"
#include "common/rpc/transport.h"

namespace lockstep::worker {
namespace {

// A socket's path holds 107 bytes, and gRPC reads its address as a URI.
bool CanHoldSockets(const std::string& folder) {
  return folder.size() <= 100 && std::ranges::all_of(folder, [](char c) {
           return absl::ascii_isalnum(c) || absl::StrContains("/._-", c);
         });
}

// A free port on the interface that leads to the coordinator, or a Unix socket
// beside the coordinator's.
absl::StatusOr<std::string> AddressBeside(const std::string& coordinator) {
  if (coordinator.starts_with("unix:"))
    return absl::StrCat(coordinator, "-", getpid());
  const size_t colon = coordinator.rfind(':');
  const std::string host(absl::StripSuffix(
      absl::StripPrefix(std::string_view(coordinator).substr(0, colon), "["),
      "]"));
  const addrinfo hints = {.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), coordinator.substr(colon + 1).c_str(), &hints,
                  &found) != 0)
    return absl::UnavailableError("cannot look up " + host);
  const absl::Cleanup release = [&] { freeaddrinfo(found); };

  // Connecting a datagram socket sends nothing, but picks the route.
  for (const addrinfo* remote = found; remote; remote = remote->ai_next) {
    const int probe = socket(remote->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const absl::Cleanup close_probe = [&] { close(probe); };
    sockaddr_storage storage = {};
    auto* const local = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    char ip[NI_MAXHOST];
    if (connect(probe, remote->ai_addr, remote->ai_addrlen) == 0 &&
        getsockname(probe, local, &size) == 0 &&
        getnameinfo(local, size, ip, sizeof ip, nullptr, 0, NI_NUMERICHOST) ==
            0) {
      return remote->ai_family == AF_INET6 ? absl::StrCat("[", ip, "]:0")
                                           : absl::StrCat(ip, ":0");
    }
  }
  return absl::UnavailableError("no interface leads to " + host);
}

}  // namespace

absl::StatusOr<Route> Route::Choose(const NetworkOptions& options,
                                    const Credentials& given) {
  Route route(options.coordinator);
  route.expected_ = route.metrics_ = given;
  const bool local = IsLocalAddress(options.coordinator);
  route.follows_records_ =
      !given.secured() && local && !options.coordinator.starts_with("unix:");
  // A Unix socket is guarded by its folder, so a worker that uses one needs
  // credentials only if it also opens a port.
  const bool has_ports = route.follows_records_ || !options.listen.empty() ||
                         !options.metrics.empty();
  if (!given.secured() && !options.insecure && local && has_ports) {
    ABSL_ASSIGN_OR_RETURN(route.expected_, LocalCredentials(Role::kWorker));
    route.metrics_.metrics_token = route.expected_.metrics_token;
  }
  route.Use(route.expected_);
  route.fallback_ = route.expected_;
  return route;
}

bool Route::Update() {
  if (!follows_records_) return false;
  if (auto record = PortRecord::Find(address_); record != record_) {
    expected_ = record
                    ? record->LoadCredentials(Role::kWorker).value_or(expected_)
                    : fallback_;
    record_ = std::move(record);
  }
  const Credentials wanted =
      IsDeclaredInsecure(address_) ? Credentials() : expected_;
  if (wanted.authority == credentials_.authority) return false;
  Use(wanted);
  return true;
}

absl::StatusOr<std::string> Route::PeerAddress() {
  socket_lock_.reset();
  const std::string folder = credentials_.user_folder + "/peers";
  if (!credentials_.local() || !CanHoldSockets(folder) ||
      !MakePrivateFolder(folder).ok())
    return AddressBeside(address_);
  // The lowest free number is used again, so killed workers leave no growing
  // pile of sockets.
  for (int number = 1;; ++number) {
    const std::string path = absl::StrCat(folder, "/", number);
    auto lock = FileLock::Take(path + ".lock", /*wait=*/false);
    if (absl::IsFailedPrecondition(lock.status())) continue;
    if (!lock.ok()) return AddressBeside(address_);
    socket_lock_ = *std::move(lock);
    return "unix:" + path;
  }
}

void Route::Use(const Credentials& credentials) {
  credentials_ = credentials;
  channel_ = NewChannel(address_, credentials_, Role::kWorker);
}

}  // namespace lockstep::worker
