// The queue by which other threads hand events to a thread that owns some
// state, such as the coordinator's event loop.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/time/time.h"

namespace lockstep {

// An unbounded queue between threads. Thread-safe.
template <typename T>
class Mailbox {
 public:
  // An item that `can_wait` has low priority: it is taken only when there is no
  // other. Items of one priority keep their order.
  void Post(T item, bool can_wait = false) {
    const std::lock_guard lock(mutex_);
    if (!closed_) (can_wait ? waiting_ : urgent_).push_back(std::move(item));
    changed_.notify_one();
  }

  // Drops all later items. Those that were posted before can still be taken.
  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  // Waits for an item. Returns nothing if the time runs out, or if the mailbox
  // is closed and empty.
  std::optional<T> Take(absl::Duration timeout = absl::InfiniteDuration()) {
    std::unique_lock lock(mutex_);
    const auto ready = [this] {
      return closed_ || !urgent_.empty() || !waiting_.empty();
    };
    if (timeout == absl::InfiniteDuration()) {
      changed_.wait(lock, ready);
    } else if (timeout > absl::ZeroDuration()) {
      changed_.wait_for(lock, absl::ToChronoMicroseconds(timeout), ready);
    }
    std::deque<T>& items = urgent_.empty() ? waiting_ : urgent_;
    if (items.empty()) return std::nullopt;
    std::optional<T> item = std::move(items.front());
    items.pop_front();
    return item;
  }

  // Takes the first urgent item that is `wanted`, without waiting.
  template <typename Wanted>
  std::optional<T> TakeIf(const Wanted& wanted) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(urgent_, wanted);
    if (found == urgent_.end()) return std::nullopt;
    std::optional<T> item = std::move(*found);
    urgent_.erase(found);
    return item;
  }

 private:
  // The prebuilt absl::Mutex is invisible to ThreadSanitizer.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<T> urgent_;
  std::deque<T> waiting_;
  bool closed_ = false;
};

}  // namespace lockstep
