// A worker's calls to its coordinator: the Attach stream, and the reading of
// uploaded data. Connections (connections.h) opens a new Link whenever the last
// one has ended.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/protocol/incoming.h"
#include "proto/worker.pb.h"

namespace grpc {
class Channel;
}

namespace lockstep::worker {

// Whether the channel is connected, or becomes so before the timeout.
bool AwaitConnection(grpc::Channel& channel, absl::Duration timeout);

// Returns all of the range, or fails. Any thread may call it.
absl::StatusOr<std::string> ReadUpload(
    const std::shared_ptr<grpc::Channel>& channel,
    const v1::UploadRange& range);

// Picks among the coordinator's messages.
using MessageFilter = bool (*)(const v1::CoordinatorMessage&);

// One stream to the coordinator. Threads of its own read and write it, so no
// call waits for the network. Thread-safe.
class Link {
 public:
  // Starts the stream with `hello`.
  static std::unique_ptr<Link> Open(
      const std::shared_ptr<grpc::Channel>& channel, const v1::Hello& hello);
  virtual ~Link() = default;

  // Queues a message. Pieces of a checkpoint go out only while nothing else is
  // queued. It does nothing once the stream has ended.
  virtual void Send(v1::WorkerMessage message) = 0;

  // Returns nothing if the time runs out, or if the stream has ended.
  virtual std::optional<Incoming> Receive(absl::Duration timeout) = 0;
  // Returns a waiting message that is a peer's or that is `wanted`.
  virtual std::optional<Incoming> Poll(MessageFilter wanted) = 0;
  // Queues a peer's message for Receive(), so that the working thread has only
  // one place to wait.
  virtual void Pass(v1::PeerMessage message) = 0;
  // Whether a message that starts a generation is waiting, which makes the
  // work under way pointless.
  virtual bool HasHalt() const = 0;
  virtual bool ended() const = 0;

  // Ends the stream, and says why it ended. Call it exactly once.
  virtual absl::Status Close() = 0;
};

}  // namespace lockstep::worker
