// Finds out whether this machine is fit for work. After a failure of the cache
// folder or the device, a small test tells a machine that would fail any run
// from one that this run is too much for. The coordinator sets the first kind
// aside, and only leaves the second out of the one run.
#pragma once

#include <string>

#include "absl/time/time.h"
#include "worker/core/effects.h"
#include "worker/daemon/activity.h"
#include "worker/daemon/options.h"
#include "worker/daemon/supervisor.h"

namespace lockstep::worker {

// Only the working thread may call it. The arguments must outlive it.
class Fitness {
 public:
  // How often an unfit machine should be tested again.
  static constexpr absl::Duration kRetestInterval = absl::Seconds(3);

  Fitness(const WorkerOptions& options, const Activity& activity,
          Supervisor& supervisor)
      : options_(options), activity_(activity), supervisor_(supervisor) {}

  bool fit() const { return fault_.empty(); }

  // Tests `part`, and tells the coordinator if the verdict has changed.
  void Test(MachinePart part);
  // Tests the part that has failed again, if there is one.
  void Retest();
  // A new stream's coordinator must hear of a fault before it gives out work.
  void OnAttached();

 private:
  const WorkerOptions& options_;
  const Activity& activity_;
  Supervisor& supervisor_;
  MachinePart tested_ = MachinePart::kDevice;
  std::string fault_;
};

}  // namespace lockstep::worker
