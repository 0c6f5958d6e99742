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
  // An item that `can_wait` is taken only when there is no other.
  void Post(T item, bool can_wait = false) {
    const absl::MutexLock lock(mutex_);
    if (!closed_) (can_wait ? waiting_ : urgent_).push_back(std::move(item));
  }

  // What was posted before can still be taken.
  void Close() {
    const absl::MutexLock lock(mutex_);
    closed_ = true;
  }

  // Nothing if the time runs out, or if the mailbox is closed and empty.
  std::optional<T> Take(absl::Duration timeout = absl::InfiniteDuration()) {
    const absl::MutexLock lock(mutex_);
    const auto ready = [this] {
      return closed_ || !urgent_.empty() || !waiting_.empty();
    };
    if (timeout > absl::ZeroDuration())
      mutex_.AwaitWithTimeout(absl::Condition(&ready), timeout);
    std::deque<T>& items = urgent_.empty() ? waiting_ : urgent_;
    if (items.empty()) return std::nullopt;
    std::optional<T> item = std::move(items.front());
    items.pop_front();
    return item;
  }

  bool empty() const {
    const absl::MutexLock lock(mutex_);
    return urgent_.empty() && waiting_.empty();
  }

 private:
  mutable absl::Mutex mutex_;
  std::deque<T> urgent_;
  std::deque<T> waiting_;
  bool closed_ = false;
};

}  // namespace lockstep
