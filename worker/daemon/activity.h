// Turns what a worker does into log lines and Prometheus metrics. It only
// watches: nothing that the worker decides depends on it.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "common/web/metric_list.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// Only the working thread may call it, except for attached() and Report().
class Activity {
 public:
  explicit Activity(const std::string& name);

  // The start of a line of the log, such as "run-3 worker w1 step 120: ".
  std::string LogPrefix() const;

  void SetAttached(bool attached) { attached_ = attached; }
  bool attached() const { return attached_; }

  void OnReceived(const v1::CoordinatorMessage& message);
  // The trainer has done so many steps. A repeated call does no harm.
  void OnStep(int64_t step, uint64_t generation);
  void AddBusy(absl::Duration time) {
    busy_seconds_ += absl::ToDoubleSeconds(time);
  }
  void OnSent(const v1::WorkerMessage& message);

  void Report(MetricList& list) const;

 private:
  const std::string name_;
  std::string run_;
  int64_t step_ = 0;
  // The generation that `step_` belongs to.
  uint64_t counted_generation_ = 0;
  // The last generation for which it has logged "training".
  uint64_t logged_generation_ = 0;
  std::atomic<bool> attached_ = false;
  std::atomic<int64_t> steps_ = 0;
  std::atomic<int64_t> failures_ = 0;
  std::atomic<double> busy_seconds_ = 0;
};

}  // namespace lockstep::worker
