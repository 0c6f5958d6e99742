#include "worker/daemon/activity.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "glog/logging.h"

namespace lockstep::worker {

Activity::Activity(const std::string& name) : name_(Printable(name)) {}

std::string Activity::LogPrefix() const {
  if (run_.empty()) return absl::StrCat("worker ", name_, ": ");
  return absl::StrCat(run_, " worker ", name_, " step ", step_, ": ");
}

void Activity::OnReceived(const v1::CoordinatorMessage& message) {
  if (message.has_halt()) {
    const std::string run = Printable(message.halt().run());
    if (std::exchange(run_, run) != run) step_ = 0;
  }
  LOG_IF(INFO, message.train().has_source())
      << LogPrefix() << "takes the state from the worker at "
      << Printable(message.train().source().address());
  if (!message.has_forget()) return;
  LOG(INFO) << LogPrefix() << "released";
  run_.clear();
}

void Activity::OnStep(int64_t step, uint64_t generation) {
  // A new generation may start from a state that others have trained.
  if (std::exchange(counted_generation_, generation) == generation)
    steps_ += step - step_;
  step_ = step;
}

void Activity::OnSent(const v1::WorkerMessage& message) {
  failures_ += message.has_failure() ? 1 : 0;
  LOG_IF(ERROR, message.has_failure())
      << LogPrefix() << Printable(message.failure().reason());
  LOG_IF(INFO, message.has_progress() &&
                   std::exchange(logged_generation_, message.generation()) !=
                       message.generation())
      << LogPrefix() << "training";
}

void Activity::Report(MetricList& list) const {
  list.Add("lockstep_worker_attached",
           "Whether it is attached to its coordinator.", attached_ ? 1 : 0);
  list.Add("lockstep_worker_steps_total",
           "Training steps that it took part in.", steps_);
  list.Add("lockstep_worker_busy_seconds_total",
           "Time spent reading and computing.", busy_seconds_);
  list.Add("lockstep_worker_failures_total", "Errors that it reported.",
           failures_);
}

}  // namespace lockstep::worker
