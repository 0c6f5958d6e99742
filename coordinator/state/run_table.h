// The durable state of every run, which is exactly what the journal's records
// add up to. What a run's workers are doing at present is in run/execution.h.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/state/effects.h"

namespace lockstep::coordinator {

// What the journal says about one run.
struct StoredRun {
  RunId id = 0;
  v1::Submitted submitted;
  v1::JobSpec job;  // As it was last submitted or resumed.
  // A random id that tags the states in workers' memory. The run trusts only
  // states with its own, and takes a new one when replicas have disagreed.
  uint64_t lineage = 0;
  std::optional<v1::Plan> plan;  // Set once the first pass is done.
  // The file with the plan's vocabularies, if this run's first pass made any.
  std::optional<v1::Checkpoint> ids;
  std::vector<v1::EpochReport> history;
  std::vector<v1::Checkpoint> checkpoints;  // From old to new.
  // Damaged checkpoints, whose files stay until the run is deleted.
  std::vector<std::string> unusable_files;
  std::deque<v1::Incident> incidents;  // The last hundred.
  std::optional<v1::Stopped> stopped;

  // Whether it is neither paused nor ended.
  bool active() const { return !stopped; }
  bool Is(v1::RunState state) const {
    return stopped && stopped->state() == state;
  }

  // The newest checkpoint, or else the file that the run came with, or null.
  const v1::Checkpoint* LatestFile() const;
  // The same, but null if that file is a model, which has no training state.
  const v1::Checkpoint* LatestCheckpoint() const;
  // The report of the epoch that `checkpoint` ends, or null.
  const v1::EpochReport* EpochOf(const v1::Checkpoint& checkpoint) const;
  // Every file in the state folder that belongs to the run.
  std::vector<std::string> Files() const;
  // The step at which its last epoch ends. It must have its plan.
  int64_t LastStep() const;
};

// Appends the records that replay to `run`, but for its unusable files.
void AddRecordsOf(const StoredRun& run,
                  std::vector<v1::JournalRecord>& records);

// Returns the id as users see it, such as "run-7".
std::string RunName(RunId id);

// Returns the epochs of `report` that continue a history of `recorded` epochs
// without leaving one out.
std::vector<v1::EpochReport> EpochsAfter(int64_t recorded,
                                         const v1::Report& report);

// References to a run stay valid until it is deleted.
class RunTable {
 public:
  // The only way it changes, live or in replay, so recovery cannot drift from
  // normal operation. Returns DataLoss and changes nothing if `record` does not
  // follow from those before it.
  absl::Status Apply(const v1::JournalRecord& record);

  RunId NextId() const { return last_id_ + 1; }
  const std::map<RunId, StoredRun>& all() const { return runs_; }
  std::set<std::string> Files() const;

  // The one record that is left of each deleted run.
  std::vector<v1::JournalRecord> Deleted() const;

  // Takes an id such as "run-7", or a job's name for its newest run.
  absl::StatusOr<const StoredRun*> Find(std::string_view name) const;

  // Returns the run that a request made, even if it has been deleted since.
  std::optional<RunId> FindRequest(const std::string& request_id) const;

 private:
  void Add(RunId id, const v1::Submitted& submitted);

  std::map<RunId, StoredRun> runs_;
  std::map<std::string, RunId> requests_;
  std::map<RunId, std::string> deleted_;
  RunId last_id_ = 0;
};

}  // namespace lockstep::coordinator
