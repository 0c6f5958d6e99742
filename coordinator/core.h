#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "coordinator/effects.h"
#include "coordinator/execution.h"
#include "coordinator/run_table.h"

namespace lockstep::coordinator {

// Decides which worker holds which lanes, and when a run changes state. Uses no
// clock, disk or network, so the same events always give the same runs.
//
// Carry out the Effects of each call before the next, and then those of
// Advance() until they are empty. Not thread-safe.
class Core {
 public:
  // `process_id` is random, so that no two coordinators share a generation.
  explicit Core(uint32_t process_id)
      : last_generation_(uint64_t{process_id} << 32) {}

  absl::Status Apply(const v1::JournalRecord& record);

  // The new run is runs().NextId().
  absl::StatusOr<Effects> Submit(const v1::JobSpec& job, absl::Time now);
  absl::StatusOr<Effects> Cancel(RunId run);

  // FailedPrecondition if the worker cannot work with this coordinator.
  absl::Status Attach(WorkerId worker, const v1::Hello& hello);
  [[nodiscard]] Effects Handle(WorkerId worker, v1::WorkerMessage message);
  [[nodiscard]] Effects Detach(WorkerId worker);

  // Gives idle workers to the oldest runs that can use them.
  [[nodiscard]] Effects Advance();

  const RunTable& runs() const { return runs_; }
  v1::Run Describe(const StoredRun& run) const;
  v1::WorkerList DescribeWorkers() const;

 private:
  std::vector<Execution::Member> IdleWorkers() const;

  RunTable runs_;
  std::map<RunId, Execution> executions_;
  std::map<WorkerId, v1::Hello> workers_;
  uint64_t last_generation_;
};

}  // namespace lockstep::coordinator
