// Cancellation and progress reports for long work, such as reading a large
// file.
//
// The work calls an Interrupted callback after each small part. That lets it be
// cancelled, and tells the caller that it is not stuck. When the work runs on
// other threads, a ProgressRelay relays their calls to the thread that waits
// for them.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace lockstep {

// Returns true if the work should give up with Cancelled. It is never null.
using Interrupted = std::function<bool()>;

inline bool NeverInterrupted() { return false; }

// Relays the progress of helper threads to the thread that waits for them, so
// that it looks stuck exactly when they are. Thread-safe.
class ProgressRelay {
 public:
  // Serves as a helper thread's Interrupted: reports progress, and returns true
  // once Stop() has been called.
  bool Beat();
  void Stop();

  // Runs `change` under the lock that guards Await()'s condition, and has that
  // checked again.
  void Update(absl::FunctionRef<void()> change);

  // Waits until `done`. It calls `interrupted` whenever a helper has reported
  // progress, and uses no CPU in between. Returns false if `interrupted` or
  // Stop() ended the wait.
  bool Await(absl::FunctionRef<bool()> done,
             const Interrupted& interrupted = NeverInterrupted);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t beats_ = 0;
  bool stopped_ = false;
};

// Calls work(item, thread, interrupted) for each item of [0, items), on up to
// `threads` threads. Returns the error of the lowest item that has one, so that
// the message does not depend on timing, or Cancelled if it was interrupted.
absl::Status ForEachInParallel(
    int64_t items, int threads, const Interrupted& interrupted,
    absl::FunctionRef<absl::Status(int64_t, int, const Interrupted&)> work);

}  // namespace lockstep
