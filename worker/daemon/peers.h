#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/rpc/credentials.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// Where a worker listens unless it is told: on a free port of the interface
// that leads to the coordinator, or beside the coordinator's socket.
absl::StatusOr<std::string> AddressBeside(const std::string& coordinator);

// The streams to and from other workers. One thread at a time may call it, and
// no call waits for the network.
class Peers {
 public:
  // gRPC's threads call these, until the object has been destroyed.
  struct Listeners {
    std::function<void(v1::PeerMessage)> received;
    std::function<void(uint64_t generation, int place)> unreachable;
  };

  static absl::StatusOr<std::unique_ptr<Peers>> Listen(
      const std::string& address, const Credentials& credentials,
      Listeners listeners);
  virtual ~Peers() = default;

  // With the port that it was given.
  virtual const std::string& address() const = 0;

  // The first message to a place opens a stream, which lasts until HangUp().
  virtual void Send(int place, const std::string& address,
                    v1::PeerMessage message) = 0;
  // Drops what has not been sent.
  virtual void HangUp() = 0;
};

}  // namespace lockstep::worker
