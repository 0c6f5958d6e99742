#pragma once

#include <map>
#include <string>

#include "coordinator/state/worker_table.h"

namespace lockstep::coordinator {

// The workers that have said that they can hold only some of one run's lanes,
// or none, for their memory, their data roots or a failure of their machine.
// Any other may hold all.
class Capacities {
 public:
  void Limit(WorkerId worker, int lanes, const std::string& reason);

  const std::map<WorkerId, int>& limits() const { return limits_; }
  // The last that a worker gave, or nothing.
  const std::string& reason() const { return reason_; }

  // For a run with that many `lanes`, on at `most` that many workers. It is 0
  // if that many workers like this one would not do.
  int Of(WorkerId worker, int lanes, int most) const;
  // How many of these workers are sure to hold the run between them, or 0 if
  // even all would not.
  int Needed(const WorkerTable& workers, int lanes, int most) const;

 private:
  std::map<WorkerId, int> limits_;
  std::string reason_;
};

}  // namespace lockstep::coordinator
