// A queue of sums from one worker to another on the same host, in memory that
// both map. A sum is copied once, into that memory, and the receiver adds it
// from there. Neither side ever waits for the other, or makes a system call.
//
// The memory has no name in any folder, so a killed worker leaves nothing
// behind. The receiver finds it through /proc, which lets in only the sender's
// own user.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "proto/worker.pb.h"

namespace lockstep::worker {

class SharedMapping;

// The sender's end. Not thread-safe.
class SharedOutbox {
 public:
  // Null if the system has no such memory to give.
  static std::unique_ptr<SharedOutbox> Create();
  ~SharedOutbox();

  // What the receiver needs for SharedInbox::Open().
  const v1::SharedMemory& offer() const { return offer_; }

  // Queues a `part` or a `sum`. Returns false, and leaves the message as it is,
  // if no receiver has opened the queue or if it is full.
  bool Send(v1::PeerMessage& message);
  // Whether the receiver must be woken to see what was sent. It is true once
  // for each time that the receiver goes to sleep.
  bool TakeSleeper();

 private:
  SharedOutbox(v1::SharedMemory offer, std::shared_ptr<SharedMapping> mapping);

  // Returns the lowest free offset, which keeps few pages in use.
  std::optional<uint64_t> FindRoom(uint64_t bytes);

  const v1::SharedMemory offer_;
  const std::shared_ptr<SharedMapping> mapping_;
  uint64_t sent_ = 0;
  std::map<uint64_t, size_t> in_use_;  // The slots, by their offsets.
};

// The receiver's end. Not thread-safe, though any thread may drop a message.
class SharedInbox {
 public:
  // Null unless the sender is a process of this user, on this host and in this
  // network namespace.
  static std::unique_ptr<SharedInbox> Open(const v1::SharedMemory& offer);

  // The message's gradient stays in the queue for as long as a cord has it.
  std::optional<v1::PeerMessage> Take();
  // Say so before the last Take() that precedes a sleep. It starts asleep.
  void SetSleeping(bool sleeping);

 private:
  explicit SharedInbox(std::shared_ptr<SharedMapping> mapping)
      : mapping_(std::move(mapping)) {}

  const std::shared_ptr<SharedMapping> mapping_;
  uint64_t taken_ = 0;
};

}  // namespace lockstep::worker
