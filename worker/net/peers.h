// The Peers service of proto/worker.proto: the streams over which workers add
// up their sums (worker/core/all_reduce.h) and pass on their state. Between two
// workers on one host, the sums go through shared memory instead, as far as
// that has room (shared_queue.h).
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/rpc/credentials.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// Only one thread at a time may call it. Send() never waits for the network.
class Peers {
 public:
  // gRPC's threads call these, until the object has been destroyed.
  struct Listeners {
    std::function<void(v1::PeerMessage)> received;
    // A stream that this worker opened has failed.
    std::function<void(uint64_t generation, int rank)> unreachable;
  };

  static absl::StatusOr<std::unique_ptr<Peers>> Listen(
      const std::string& address, const Credentials& credentials,
      bool share_memory, Listeners listeners);
  virtual ~Peers() = default;

  // Where it listens, with the real port in place of port 0.
  virtual const std::string& address() const = 0;

  // The first message to a rank opens a stream, which lasts until HangUp().
  virtual void Send(int rank, const std::string& address,
                    v1::PeerMessage message) = 0;
  // Returns false, and leaves the message as it is, unless it could copy it
  // into memory that it shares with that rank.
  virtual bool SendThroughMemory(int rank, v1::PeerMessage& message) = 0;

  // Messages in shared memory reach no listener, and must be asked for.
  virtual bool shares_memory() = 0;
  virtual std::optional<v1::PeerMessage> TakeFromMemory() = 0;
  // While it is set, each peer follows its next such message by an empty one,
  // which does reach the listener.
  virtual void SetSleeping(bool sleeping) = 0;

  // Ends the streams that Send() opened, and drops what has not been sent.
  virtual void HangUp() = 0;
};

}  // namespace lockstep::worker
