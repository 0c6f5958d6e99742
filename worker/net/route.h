// Chooses the channel to the coordinator, the credentials for it and for the
// worker's own ports, and the address on which other workers reach this one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "common/files/file_lock.h"
#include "common/rpc/local_credentials.h"
#include "common/rpc/port_record.h"

namespace grpc {
class Channel;
}

namespace lockstep::worker {

// The worker's flags that concern the network.
struct NetworkOptions {
  std::string coordinator;
  // Where it listens for other workers, where they reach that address, and
  // where it serves metrics. Each may be empty.
  std::string listen;
  std::string advertise;
  std::string metrics;
  bool insecure = false;
  bool share_memory = true;  // With the other workers on its host.
};

// A worker that was given no credentials and whose coordinator is on loopback
// uses those that its user's coordinator has recorded for that port. So it
// works for no other user's coordinator, unless --insecure. Not thread-safe.
class Route {
 public:
  // `given` are the credentials of --credentials, which may be empty.
  static absl::StatusOr<Route> Choose(const NetworkOptions& options,
                                      const Credentials& given);

  // Call it before each try to attach. Returns whether the channel and the
  // credentials have changed, because the coordinator was started in another
  // way.
  bool Update();

  // Where to listen for other workers, unless --listen says. With local
  // credentials that is a Unix socket beside them, which needs no TLS.
  absl::StatusOr<std::string> PeerAddress();

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  // These serve for the coordinator and for other workers.
  const Credentials& credentials() const { return credentials_; }
  const Credentials& metrics_credentials() const { return metrics_; }

 private:
  explicit Route(std::string address) : address_(std::move(address)) {}
  void Use(const Credentials& credentials);

  std::string address_;
  bool follows_records_ = false;
  std::optional<PortRecord> record_;
  // What the port's record calls for, and what is used if there is no record.
  Credentials expected_;
  Credentials fallback_;
  Credentials credentials_;
  Credentials metrics_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<FileLock> socket_lock_;
};

}  // namespace lockstep::worker
