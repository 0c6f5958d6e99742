// The threads of a CPU device.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace lockstep {

// Runs short tasks on a fixed set of threads, the caller's among them. Idle
// threads spin briefly, because a step's kernels follow each other within
// microseconds, and then sleep. One thread at a time may call it.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(helpers_.size()) + 1; }

  // Calls `run(task, thread)` for each task in [0, tasks) and waits for them.
  // No two calls at once share a `thread`, which is below threads().
  void Run(int64_t tasks, absl::FunctionRef<void(int64_t, int)> run);

  // How many threads are worth using for `cost` floating-point operations.
  int ThreadsFor(int64_t cost) const;

  // Covers [0, count) with calls of `run(begin, end, thread)`.
  void Split(int64_t count, int64_t cost_each,
             absl::FunctionRef<void(int64_t, int64_t, int)> run);

 private:
  void Help(int thread);
  // Returns whether there was a task.
  bool RunUnclaimedTasks(int thread);

  // Written only while no task is unclaimed or running.
  const absl::FunctionRef<void(int64_t, int)>* run_ = nullptr;
  int64_t tasks_ = 0;

  alignas(64) std::atomic<int64_t> unclaimed_ = 0;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  alignas(64) std::atomic<int> sleepers_ = 0;
  std::atomic<uint32_t> alarm_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> helpers_;
};

}  // namespace lockstep
