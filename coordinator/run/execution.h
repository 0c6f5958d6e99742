#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/lanes.h"
#include "coordinator/run/checkpointer.h"
#include "coordinator/run/sum_route.h"
#include "coordinator/scheduling/capacities.h"
#include "coordinator/scheduling/placement.h"
#include "coordinator/scheduling/shares.h"
#include "coordinator/state/context.h"
#include "coordinator/state/run_table.h"
#include "coordinator/state/worker_table.h"

namespace lockstep::coordinator {

// The live side of one run: its workers and what they are doing.
//
// Whatever happens to a run (a worker comes or goes, a pause, the last epoch, a
// failure) has one answer, a new generation: halt every member, find the newest
// state that anyone has, save it if someone lacks it, and deal the lanes again.
class Execution {
 public:
  // All three must outlive it, and a worker its membership.
  Execution(const StoredRun& run, const WorkerTable& workers, Context& context);

  const StoredRun& run() const { return run_; }
  Demand demand() const;
  // The members and spares that are not on their way out.
  int staying() const;
  // How many of its lanes the worker can hold, as far as is known.
  int CapacityOf(const Worker& worker) const;
  int LanesOf(const Worker& worker) const;
  // Whether it has let all workers go and has no file under way.
  bool at_rest() const {
    return members_.empty() && spares_.empty() && !checkpointer_.writing() &&
           reading_.empty();
  }

  void Recruit(Worker& worker);
  // `what` completes "worker NAME ...".
  void Lose(Worker& worker, const std::string& what, Effects& effects);
  void Handle(Worker& from, v1::WorkerMessage message, Effects& effects);
  void NoteLeaving(const Worker& worker, Effects& effects) const;
  void NoteActivity() { last_activity_ = context_.uptime; }

  // Takes the next step towards working with `share` workers. Everything that
  // depends on the journal is decided here, once earlier records are applied.
  void Advance(int share, Effects& effects);

  void FileWritten(const absl::Status& status, Effects& effects);
  // NotFound means that the file is gone.
  void FileRead(absl::StatusOr<std::string> bytes, Effects& effects);

  void RequestCheckpoint() { checkpointer_.Request(); }

  // Pauses the run in memory alone, for when nothing can be written.
  void Hold(const absl::Status& write_error);
  void Resume();

  // Adds what is not stored. `workers` is how many the cluster can use.
  void Describe(int workers, v1::Run& view) const;

 private:
  enum class Phase { kHalting, kSaving, kPlanning, kTraining };

  struct Member {
    Worker* worker;
    LaneRange lanes = {0, 0};
    std::optional<v1::Halted> halted;
  };

  void TakePart(v1::SumChunk part, Effects& effects);
  void TakePace(const Worker& from, const v1::Pace& pace);
  void Relay(const Worker& from, v1::Relayed message, Effects& effects) const;
  void TakeReport(const Worker& from, const v1::Report& report,
                  Effects& effects);
  void TakeFailure(const Worker& from, const v1::Failure& failure,
                   Effects& effects);
  // Returns whether the run can do without more from that worker.
  bool TakeLimit(const Worker& from, const v1::Failure& failure);
  int MostWorkers() const;
  bool has_started() const;
  // Both return whether they recorded anything.
  bool CatchDivergence(const std::map<WorkerId, std::string>& digests,
                       const v1::Outcome& at, Effects& effects);
  bool RecordEpochs(const v1::Report& report, Effects& effects);
  void NoteProgress(int64_t position);
  void Setback(const std::string& what, Effects& effects);
  void Stop(v1::RunState state, const std::string& reason, bool bad_input,
            Effects& effects);

  void Halt(Effects& effects);
  bool pinned() const;
  // Of the first so many members, and the spares.
  Placement::Offer Offer(size_t members) const;
  void Decide(int share, Effects& effects);
  // Null unless the member holds a state that this run can go on from.
  const v1::Report* Holding(const Member& member) const;
  bool Holds(const Member& member, const v1::StateSummary& state) const;
  bool ReviewHeldStates(const v1::Report& newest, Effects& effects);
  void ReleaseAllBut(int keep, Effects& effects);
  void StartPlanning(Effects& effects);
  void StartTraining(const v1::StateSummary& state, const Deal& deal,
                     Effects& effects);
  void DescribePlacement(v1::Placement& view) const;

  // "worker NAME <what>, holding 4 lanes"
  std::string Account(const Worker& worker, const std::string& what) const;
  void Send(absl::Span<const Member> members, v1::CoordinatorMessage message,
            Effects& effects) const;

  const StoredRun& run_;
  const WorkerTable& workers_;
  Context& context_;
  Checkpointer checkpointer_;
  std::vector<Member> members_;  // In the order of their lanes, once dealt.
  // Workers that the run is faster without. They are members again at each
  // halt.
  std::vector<Worker*> spares_;
  Placement placement_;
  Capacities capacities_;
  SumRoute route_;
  bool regroup_ = false;
  std::string hold_;
  std::string unlogged_;  // Why it was held, until the journal can be told.

  uint64_t generation_ = 0;
  Phase phase_ = Phase::kHalting;
  absl::Duration halted_at_;
  std::map<int64_t, std::map<WorkerId, v1::Report>> reports_;  // By position.
  v1::Outcome last_known_;  // Where the run stands until it reports progress.
  std::optional<v1::Progress> progress_;
  std::optional<v1::FirstPassProgress> first_pass_;
  absl::Duration last_activity_;

  // The file to start from, while it is read and once it has been.
  std::string reading_;
  std::string read_name_;
  std::string read_bytes_;

  google::protobuf::RepeatedPtrField<v1::Assignment> last_dealt_;
  int64_t furthest_ = 0;
  int64_t furthest_task_ = 0;
  int tries_ = 0;
};

}  // namespace lockstep::coordinator
