// The live side of one run. It hands each event to the part that it concerns:
//
//   membership.h           who is in the run
//   generation.h           the phases, and what a generation is
//   next_generation.h      the recovery rule, which reassigns the lanes
//   orders.h               what workers are told
//   replica_comparison.h   whether the replicas still agree
//   retry_budget.h         when to give up
//   ../checkpoints/        checkpoints on their way to and from the disk
//   ../scheduling/         how many lanes each worker gets, and who adds sums
//
// Events never repair a run. A lost worker, a newcomer or a failure only marks
// the generation as ended, and Advance() then halts it and starts the next.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/checkpoints/checkpoint_reader.h"
#include "coordinator/checkpoints/checkpoint_writer.h"
#include "coordinator/checkpoints/plan_writer.h"
#include "coordinator/run/disk_hold.h"
#include "coordinator/run/generation.h"
#include "coordinator/run/live_progress.h"
#include "coordinator/run/membership.h"
#include "coordinator/run/next_generation.h"
#include "coordinator/run/retry_budget.h"
#include "coordinator/scheduling/placement.h"
#include "coordinator/scheduling/sum_route.h"
#include "coordinator/state/context.h"

namespace lockstep::coordinator {

// Core owns one for each run that is active or still has workers. Nothing here
// is stored: after a restart it is rebuilt from what the workers hold.
class Execution {
 public:
  // All three must outlive it.
  Execution(const StoredRun& run, const WorkerTable& workers, Context& context);

  const StoredRun& run() const { return run_; }
  const Membership& membership() const { return membership_; }
  Demand demand() const;
  // Whether it has let all workers go and has no file under way.
  bool at_rest() const { return membership_.empty() && !waits_for_disk(); }
  bool is_saving() const { return writer_.is_saving(); }
  // Adds what the journal does not know.
  void Describe(v1::Run& view) const;

  // Takes the next step towards working with `share` workers. Earlier records
  // must have been applied, since this is where they take effect.
  void Advance(int share, Effects& effects);

  void Recruit(Worker& worker);
  // `what` completes "worker NAME ...".
  void Lose(Worker& worker, const std::string& what, Effects& effects);
  void NoteLeaving(const Worker& worker, Effects& effects) const;
  void NoteActivity() { generation_.last_activity = context_.uptime; }

  // `from` must be in the run. Any message is safe, however late or wrong.
  void Handle(Worker& from, v1::WorkerMessage message, Effects& effects);

  // The two halves of Handle() for training traffic. See Core::TakeTraffic.
  bool IsTraffic(const v1::WorkerMessage& message) const;
  // Returns whether a backlog has just begun.
  bool TakeTraffic(const Worker& from, v1::WorkerMessage message,
                   std::vector<Effects::Envelope>& replies);
  void ClearBacklog(Effects& effects);

  void RequestCheckpoint() { writer_.Request(); }
  void FileWritten(const absl::Status& status, Effects& effects);
  void FileRead(absl::StatusOr<FileData> data, Effects& effects);

  // See DiskHold.
  void Hold(const absl::Status& write_error);
  void Resume();

 private:
  bool waits_for_disk() const {
    return plan_writer_.writing() || writer_.writing() || reader_.reading();
  }
  // Whether every worker must get lanes, even if fewer workers are faster.
  bool pinned() const {
    return run_.job.has_workers() || context_.options.all_workers;
  }
  void DescribePlacement(v1::Placement& view) const;
  void AdvancePlan(Effects& effects);
  // Forgets the files that are arriving.
  void DropArrivals(Effects& effects);

  // In execution_generations.cc.
  void Halt(Effects& effects);
  void TakeNextStep(Halting& halting, int share, Effects& effects);
  void StartTraining(const NextGeneration::Train& step,
                     absl::Duration halted_at, Effects& effects);
  void ReleaseAllBut(int keep, Effects& effects);

  // In execution_failures.cc.
  void TakeFailure(const Worker& from, const v1::Failure& failure,
                   Effects& effects);
  void Rewind(const Disagreement& disagreement, int64_t steps,
              Effects& effects);
  // Records an incident, ends the generation and spends a try.
  void Setback(const std::string& what, Effects& effects);
  v1::Stopped& Stop(v1::RunState state, const std::string& reason,
                    Effects& effects);

  const StoredRun& run_;
  Context& context_;
  Generation generation_;
  Membership membership_;
  Placement placement_;
  SumRoute route_;
  PlanWriter plan_writer_;
  CheckpointWriter writer_;
  CheckpointReader reader_;
  RetryBudget retries_;
  DiskHold hold_;
  LiveProgress progress_;
};

}  // namespace lockstep::coordinator
