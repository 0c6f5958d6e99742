#pragma once

#include <deque>
#include <optional>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace lockstep {

// An unbounded queue between threads. Thread-safe.
template <typename T>
class Mailbox {
 public:
  void Post(T item) {
    const absl::MutexLock lock(mutex_);
    if (!closed_) items_.push_back(std::move(item));
  }

  // What was posted before can still be taken.
  void Close() {
    const absl::MutexLock lock(mutex_);
    closed_ = true;
  }

  // Nothing if the time runs out, or if the mailbox is closed and empty.
  std::optional<T> Take(absl::Duration timeout = absl::InfiniteDuration()) {
    const absl::MutexLock lock(mutex_);
    const auto ready = [this] { return closed_ || !items_.empty(); };
    if (timeout > absl::ZeroDuration())
      mutex_.AwaitWithTimeout(absl::Condition(&ready), timeout);
    if (items_.empty()) return std::nullopt;
    std::optional<T> item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

  bool empty() const {
    const absl::MutexLock lock(mutex_);
    return items_.empty();
  }

 private:
  mutable absl::Mutex mutex_;
  std::deque<T> items_;
  bool closed_ = false;
};

}  // namespace lockstep
