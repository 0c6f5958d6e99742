#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// One stream to the coordinator. A thread of its own reads it, so that sums
// flow in while parts still flow out.
class Link {
 public:
  // Null if nobody answers at `address` within `timeout`.
  static std::unique_ptr<Link> Open(const std::string& address,
                                    const v1::Hello& hello,
                                    absl::Duration timeout);
  virtual ~Link() = default;

  // Does nothing once the stream is broken.
  virtual void Send(const v1::WorkerMessage& message) = 0;

  // Nothing if the time runs out, or if the stream has ended.
  virtual std::optional<v1::CoordinatorMessage> Receive(
      absl::Duration timeout) = 0;
  virtual bool HasMessage() const = 0;
  virtual bool ended() const = 0;

  // Ends the stream, and says why it ended. Call it once.
  virtual absl::Status Close() = 0;
};

}  // namespace lockstep::worker
