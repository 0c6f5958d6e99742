#include "common/kernels/cpu/thread_pool.h"

#include <algorithm>
#include <cfenv>

#include "hwy/cache_control.h"

namespace lockstep {
namespace {

// Below this, handing work to another core costs more than it saves.
constexpr int64_t kMinCostPerThread = 60'000;

// A waiting thread spins, then offers its core to others, then sleeps.
constexpr int kSpins = 1000;
constexpr int kYields = 400;

void Relax(int attempt) {
  if (attempt < kSpins) {
    hwy::Pause();
  } else {
    std::this_thread::yield();
  }
}

// Rounding and denormal flushing are per thread, and a library may have changed
// them in the thread that this one inherits from.
void UseDefaultFloatMode() { std::fesetenv(FE_DFL_ENV); }

}  // namespace

ThreadPool::ThreadPool(int threads) {
  UseDefaultFloatMode();
  for (int thread = 1; thread < threads; ++thread) {
    helpers_.emplace_back([this, thread] { Help(thread); });
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++alarm_;
  alarm_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::Run(int64_t tasks, absl::FunctionRef<void(int64_t, int)> run) {
  if (tasks <= 1 || helpers_.empty()) {
    for (int64_t task = 0; task < tasks; ++task) run(task, 0);
    return;
  }
  run_ = &run;
  tasks_ = tasks;
  // The caller always takes task 0, so its rows stay in one core's cache from
  // kernel to kernel.
  unfinished_ = tasks - 1;
  unclaimed_ = tasks - 1;
  if (sleepers_ > 0) {
    ++alarm_;
    alarm_.notify_all();
  }
  run(0, 0);
  RunUnclaimedTasks(0);
  for (int attempt = 0; unfinished_ > 0;
       attempt = std::min(attempt + 1, kSpins)) {
    Relax(attempt);
  }
}

int ThreadPool::ThreadsFor(int64_t cost) const {
  return static_cast<int>(
      std::clamp<int64_t>(cost / kMinCostPerThread, 1, threads()));
}

void ThreadPool::Split(int64_t count, int64_t cost_each,
                       absl::FunctionRef<void(int64_t, int64_t, int)> run) {
  const int64_t parts = std::min<int64_t>(count, ThreadsFor(count * cost_each));
  Run(parts, [&](int64_t part, int thread) {
    run(count * part / parts, count * (part + 1) / parts, thread);
  });
}

bool ThreadPool::RunUnclaimedTasks(int thread) {
  bool ran = false;
  for (int64_t left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    (*run_)(tasks_ - left, thread);
    --unfinished_;
    ran = true;
    left = unclaimed_;
  }
  return ran;
}

void ThreadPool::Help(int thread) {
  UseDefaultFloatMode();
  int idle = 0;
  while (!stopping_) {
    if (RunUnclaimedTasks(thread)) {
      idle = 0;
    } else if (idle < kSpins + kYields) {
      Relax(idle++);
    } else {
      const uint32_t alarm = alarm_;
      ++sleepers_;
      if (unclaimed_ == 0 && !stopping_) alarm_.wait(alarm);
      --sleepers_;
      idle = 0;
    }
  }
}

}  // namespace lockstep
