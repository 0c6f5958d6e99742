#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "common/web/metric_list.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// Turns what a worker does into log lines and metrics. Only the working thread
// may call it, except for attached() and Report().
class Activity {
 public:
  explicit Activity(const std::string& name);

  // "run-3 worker w1 step 120: ", to start a line of the log.
  std::string Place() const;

  void SetAttached(bool attached) { attached_ = attached; }
  bool attached() const { return attached_; }

  void Receive(const v1::CoordinatorMessage& order);
  // After each piece of work that leaves it with a training state.
  void Reach(int64_t step, uint64_t generation);
  void AddBusy(absl::Duration time) {
    busy_seconds_ += absl::ToDoubleSeconds(time);
  }
  void Send(const v1::WorkerMessage& reply);

  void Report(MetricList& list) const;

 private:
  const std::string name_;
  std::string run_;
  int64_t step_ = 0;
  uint64_t counting_in_ = 0;
  uint64_t moving_in_ = 0;  // The last generation in which it finished a round.
  std::atomic<bool> attached_ = false;
  std::atomic<int64_t> steps_ = 0;
  std::atomic<int64_t> failures_ = 0;
  std::atomic<double> busy_seconds_ = 0;
};

}  // namespace lockstep::worker
