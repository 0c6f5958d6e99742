// Long work on other threads, which the waiting thread can vouch for and stop.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace lockstep {

// Long work asks this after each small part, and gives up with Cancelled on
// true. Being asked also shows that the work moves. It is never null.
using Interrupted = std::function<bool()>;

inline bool NeverInterrupted() { return false; }

// Passes the signs of life of helper threads on to the thread that waits for
// them, so that it looks stuck exactly when they are. Thread-safe.
class Pulse {
 public:
  // A helper's Interrupted: true after Stop().
  bool Beat();
  void Stop();

  // Runs `change` under the lock that Await() holds.
  void Update(absl::FunctionRef<void()> change);

  // Asks `interrupted` once for each beat, and uses no CPU in between. Returns
  // false if that or Stop() ended the wait.
  bool Await(absl::FunctionRef<bool()> done,
             const Interrupted& interrupted = NeverInterrupted);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t beats_ = 0;
  bool stopped_ = false;
};

// Calls work(item, thread, interrupted) for each item of [0, items), on up to
// `threads` threads. Returns the error of the first item that has one.
absl::Status ForEachInParallel(
    int64_t items, int threads, const Interrupted& interrupted,
    absl::FunctionRef<absl::Status(int64_t, int, const Interrupted&)> work);

}  // namespace lockstep
