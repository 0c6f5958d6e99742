#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "coordinator/run/execution.h"
#include "coordinator/state/context.h"
#include "coordinator/state/effects.h"
#include "coordinator/state/run_table.h"
#include "coordinator/state/worker_table.h"

namespace lockstep::coordinator {

// Decides which worker holds which lanes, and when a run changes state. Uses no
// clock, disk or network, so the same events always give the same runs.
//
// Give the Effects of each call to CarryOut before making the next. Not
// thread-safe.
class Core {
 public:
  explicit Core(const CoreOptions& options) : context_(options) {}
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  // The only way durable state changes, live or in replay.
  absl::Status Apply(const v1::JournalRecord& record);
  // Adds when and how far into the run it happens, before a record is stored.
  void Stamp(v1::JournalRecord& record) const;
  // Pauses the runs of `records`, in memory, until they are resumed.
  void JournalFailed(absl::Span<const v1::JournalRecord> records,
                     const absl::Status& why);

  // Shares the workers among the runs, and moves one run on if it can.
  [[nodiscard]] Effects Advance();
  // Call it several times a second. `now` may jump either way.
  [[nodiscard]] Effects Tick(absl::Time now);

  absl::Status Attach(WorkerId worker, const v1::Hello& hello);
  // These two ignore a worker that is no longer attached.
  [[nodiscard]] Effects Handle(WorkerId worker, v1::WorkerMessage message);
  [[nodiscard]] Effects Detach(WorkerId worker);

  // The answers to Effects::writes and Effects::reads.
  [[nodiscard]] Effects FileWritten(RunId run, const absl::Status& status);
  [[nodiscard]] Effects FileRead(RunId run, absl::StatusOr<std::string> bytes);

  void RequestCheckpoint(RunId run);
  // Has every run save its state and let its workers go, for a shutdown.
  void Drain() { draining_ = true; }
  // Whether workers or the disk are still busy with the run, or with any.
  bool IsLive(RunId run) const;
  bool IsAtRest() const;

  // For run_commands.h.
  Context& context() { return context_; }
  const CoreOptions& options() const { return context_.options; }
  const RunTable& runs() const { return runs_; }

  v1::Run Describe(const StoredRun& run) const;
  const WorkerTable& workers() const { return workers_; }
  v1::WorkerInfo Describe(const Worker& worker) const;

 private:
  int UsableWorkers() const;
  Effects DeleteExpiredRun() const;
  std::vector<int> Shares() const;
  void Recruit(absl::Span<const int> shares);
  void Dismiss(Worker& worker, const std::string& what, Effects& effects);

  Context context_;
  RunTable runs_;
  WorkerTable workers_;
  // For each run that is active or not yet at rest.
  std::map<RunId, Execution> executions_;
  bool draining_ = false;
  // Whether the last event can wait for the next tick to be looked at. Every
  // worker sends many of those, and Advance() looks at every worker.
  bool routine_ = false;
};

}  // namespace lockstep::coordinator
