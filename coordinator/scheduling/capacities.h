// Remembers which workers can hold only some of one run's lanes, or none.
//
// A worker says so when it fails for lack of memory, because the data is
// outside its data roots, or through a fault of its machine. Any other worker
// is assumed to be able to hold all lanes.
#pragma once

#include <map>
#include <string>

#include "coordinator/state/worker_table.h"

namespace lockstep::coordinator {

class Capacities {
 public:
  void Limit(WorkerId worker, int lanes, const std::string& reason);

  const std::map<WorkerId, int>& limits() const { return limits_; }
  // The reason for the newest limit.
  const std::string& reason() const { return reason_; }

  // Returns how many lanes the worker can hold, of a run that has `lanes` and
  // may use `most` workers. Returns 0 if `most` such workers would not suffice.
  int Of(WorkerId worker, int lanes, int most) const;
  // Returns how many of these workers are sure to hold the run between them, or
  // 0 if even all of them would not.
  int Needed(const WorkerTable& workers, int lanes, int most) const;

 private:
  std::map<WorkerId, int> limits_;
  std::string reason_;
};

}  // namespace lockstep::coordinator
