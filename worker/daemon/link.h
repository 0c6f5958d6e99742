#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/rpc/local_credentials.h"
#include "proto/worker.pb.h"
#include "worker/daemon/options.h"

namespace grpc {
class Channel;
}

namespace lockstep::worker {

// A worker's channel to its coordinator, with the credentials for that and for
// its own ports. On loopback, a worker that was given none follows what its
// user's coordinator has recorded, and works for no other unless --insecure.
// One thread owns it.
class Route {
 public:
  // `given` are those of --credentials.
  static absl::StatusOr<Route> Choose(const WorkerOptions& options,
                                      const Credentials& given);

  // Call it before each try to attach. Returns whether the channel and the
  // credentials have changed, as the coordinator started in another way.
  bool Update();

  // Where to listen for other workers, unless --listen says. With local
  // credentials that is a Unix socket beside them, which spares the sums TLS.
  absl::StatusOr<std::string> PeerAddress();

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  // Also for other workers.
  const Credentials& credentials() const { return credentials_; }
  const Credentials& metrics_credentials() const { return metrics_; }

 private:
  explicit Route(std::string address) : address_(std::move(address)) {}
  void Use(const Credentials& credentials);

  std::string address_;
  bool follows_records_ = false;
  std::optional<PortRecord> record_;
  // What the port's record calls for, and what is used without one.
  Credentials expected_;
  Credentials fallback_;
  Credentials credentials_;
  Credentials metrics_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<FileLock> socket_lock_;
};

// Whether the channel is connected, or becomes so before the timeout.
bool AwaitConnection(grpc::Channel& channel, absl::Duration timeout);

// Returns all of the range, or fails.
absl::StatusOr<std::string> ReadUpload(
    const std::shared_ptr<grpc::Channel>& channel,
    const v1::UploadRange& range);

using Incoming = std::variant<v1::CoordinatorMessage, v1::PeerMessage>;

// One stream to the coordinator. Threads of its own read and write it, so no
// call waits for the network. Thread-safe.
class Link {
 public:
  static std::unique_ptr<Link> Open(
      const std::shared_ptr<grpc::Channel>& channel, const v1::Hello& hello);
  virtual ~Link() = default;

  // Pieces of a checkpoint go only while nothing else waits. Does nothing once
  // the stream has ended.
  virtual void Send(v1::WorkerMessage message) = 0;

  // Nothing if the time runs out, or if the stream has ended.
  virtual std::optional<Incoming> Receive(absl::Duration timeout) = 0;
  // Queues it for Receive(), so that the worker has one place to wait.
  virtual void Pass(v1::PeerMessage message) = 0;
  // Whether a message that starts a generation is waiting.
  virtual bool HasHalt() const = 0;
  virtual bool ended() const = 0;

  // Ends the stream, and says why it ended. Call it once.
  virtual absl::Status Close() = 0;
};

}  // namespace lockstep::worker
