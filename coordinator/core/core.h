// The coordinator's logic, as a state machine: events and the time go in, and
// Effects come out. Start reading here.
//
// The core has two kinds of state. The runs (state/run_table.h) are durable,
// and change only when a journal record is applied. The workers, and what each
// run's workers are doing (run/execution.h), are in memory only.
//
// It uses no clock, disk, network or thread, so the same events always give the
// same decisions. daemon/ supplies the real ones, and the tests supply others.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "coordinator/core/recruiting.h"
#include "coordinator/state/context.h"
#include "coordinator/state/effects.h"
#include "coordinator/state/run_table.h"
#include "coordinator/state/worker_table.h"

namespace lockstep::coordinator {

// Give the Effects of each call to CarryOut before making the next, except for
// TakeTraffic. Not thread-safe: see daemon/shared_core.h.
class Core {
 public:
  explicit Core(const CoreOptions& options) : context_(options) {}
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  // The only way durable state changes, live or in replay. Returns DataLoss if
  // `record` does not follow from those before it.
  absl::Status Apply(const v1::JournalRecord& record);
  // Adds the time or the run's step to a record that is about to be stored.
  void Stamp(v1::JournalRecord& record) const;
  // Pauses the runs of `records`, in memory, until they are resumed.
  void JournalFailed(absl::Span<const v1::JournalRecord> records,
                     const absl::Status& why);

  // Shares the workers among the runs, and moves one run on if it can. CarryOut
  // calls it after every event, until it has no more effects.
  [[nodiscard]] Effects Advance();
  // Call it several times a second. `now` may jump either way.
  [[nodiscard]] Effects Tick(absl::Time now);

  // `worker` must be an id that was never used before.
  absl::Status Attach(WorkerId worker, const v1::Hello& hello);
  // These two ignore a worker that is no longer attached.
  [[nodiscard]] Effects Handle(WorkerId worker, v1::WorkerMessage message);
  [[nodiscard]] Effects Detach(WorkerId worker);

  // Traffic is what healthy workers send all the time: partial sums, timings,
  // reports, pieces of checkpoints, and heartbeats that bring no news. Taking
  // it adds no record and depends on none that is pending, so these two may be
  // called even while CarryOut waits for the journal. Handle() takes traffic
  // too.
  //
  // A sum is safe to send early because it is no decision: it follows from the
  // TrainOrder alone, which was sent only after its records were synced.
  struct TrafficResult {
    std::vector<Effects::Envelope> replies;  // To be sent at once.
    // If set, traffic has called for a decision about this run, such as to
    // record an epoch. Call ClearBacklog once, as an ordinary event.
    RunId backlog = kNoRun;
  };
  bool IsTraffic(WorkerId worker, const v1::WorkerMessage& message) const;
  [[nodiscard]] TrafficResult TakeTraffic(WorkerId worker,
                                          v1::WorkerMessage message);
  [[nodiscard]] Effects ClearBacklog(RunId run);

  // The answers to Effects::writes and Effects::reads, one for each. NotFound
  // means that the file is gone.
  [[nodiscard]] Effects FileWritten(RunId run, const absl::Status& status);
  [[nodiscard]] Effects FileRead(RunId run, absl::StatusOr<FileData> data);

  void RequestCheckpoint(RunId run);
  // Has every run save its state and let its workers go, for a shutdown.
  void Drain() { draining_ = true; }
  // Whether workers or the disk are still busy with the run.
  bool IsLive(RunId run) const;
  // Whether one of its checkpoints is partly on disk.
  bool IsSaving(RunId run) const;
  // Whether no run is live.
  bool IsAtRest() const;

  // These are the arguments of the commands in state/run_commands.h.
  Context& context() { return context_; }
  const CoreOptions& options() const { return context_.options; }
  const RunTable& runs() const { return runs_; }

  v1::Run Describe(const StoredRun& run) const;
  const WorkerTable& workers() const { return workers_; }
  v1::WorkerInfo Describe(const Worker& worker) const;

 private:
  // The run must have workers or a file under way.
  Execution& ExecutionOf(RunId run);
  void TakeHeartbeat(Worker& worker, const v1::Heartbeat& heartbeat,
                     Effects& effects);
  // Takes the worker out of its run, if it has one.
  void Dismiss(Worker& worker, const std::string& what, Effects& effects);
  Effects DeleteExpiredRun() const;

  Context context_;
  RunTable runs_;
  WorkerTable workers_;
  Executions executions_;
  bool draining_ = false;
  // Whether the next Advance() may be skipped. It looks at every worker, which
  // is too slow to do after each of their partial sums and heartbeats.
  bool routine_ = false;
};

}  // namespace lockstep::coordinator
