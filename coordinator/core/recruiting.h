// Gives idle workers to the runs that have fewer than their share.
#pragma once

#include <map>
#include <vector>

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "coordinator/run/execution.h"
#include "coordinator/state/worker_table.h"

namespace lockstep::coordinator {

// One for each run that is active or not yet at rest, from old to new.
using Executions = std::map<RunId, Execution>;

// Returns how many of the `workers` each execution gets, in their order.
std::vector<int> SharesOf(const Executions& executions, int workers);

// A worker goes to the run whose state it holds if that has room, and otherwise
// to the oldest that has. A run with too many lets them go itself, in
// Advance().
void RecruitIdleWorkers(WorkerTable& workers, Executions& executions,
                        absl::Span<const int> shares, absl::Duration uptime);

}  // namespace lockstep::coordinator
