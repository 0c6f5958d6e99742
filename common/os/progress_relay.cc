#include "common/os/progress_relay.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"

namespace lockstep {

bool ProgressRelay::Beat() {
  const std::lock_guard lock(mutex_);
  ++beats_;
  changed_.notify_all();
  return stopped_;
}

void ProgressRelay::Stop() {
  Update([this] { stopped_ = true; });
}

void ProgressRelay::Update(absl::FunctionRef<void()> change) {
  const std::lock_guard lock(mutex_);
  change();
  changed_.notify_all();
}

bool ProgressRelay::Await(absl::FunctionRef<bool()> done,
                          const Interrupted& interrupted) {
  std::unique_lock lock(mutex_);
  for (int64_t seen = beats_; !stopped_ && !done(); changed_.wait(lock)) {
    if (std::exchange(seen, beats_) != beats_ && interrupted()) return false;
  }
  return !stopped_;
}

absl::Status ForEachInParallel(
    int64_t items, int threads, const Interrupted& interrupted,
    absl::FunctionRef<absl::Status(int64_t, int, const Interrupted&)> work) {
  threads = std::min<int64_t>(threads, items);
  if (threads <= 1) {
    for (int64_t item = 0; item < items; ++item)
      ABSL_RETURN_IF_ERROR(work(item, 0, interrupted));
    return absl::OkStatus();
  }
  ProgressRelay relay;
  const Interrupted beat = [&] { return relay.Beat(); };
  std::vector<absl::Status> results(items);
  std::atomic<int64_t> next = 0;
  int working = threads;
  std::vector<std::jthread> helpers(threads);
  for (int thread = 0; thread < threads; ++thread) {
    helpers[thread] = std::jthread([&, thread] {
      for (int64_t item = next++; item < items; item = next++) {
        results[item] = work(item, thread, beat);
        if (!results[item].ok()) next = items;
      }
      relay.Update([&] { --working; });
    });
  }
  const bool finished = relay.Await([&] { return working == 0; }, interrupted);
  next = items;
  relay.Stop();
  helpers.clear();
  if (!finished) return absl::CancelledError();
  for (const absl::Status& result : results) ABSL_RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

}  // namespace lockstep
