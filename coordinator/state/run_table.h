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
  v1::JobSpec job;
  uint64_t lineage = 0;
  std::optional<v1::Plan> plan;
  std::vector<v1::EpochReport> history;
  std::vector<v1::Checkpoint> checkpoints;  // From old to new.
  std::vector<std::string> unusable_files;
  std::deque<v1::Incident> incidents;  // The last hundred.
  std::optional<v1::Stopped> stopped;

  bool active() const { return !stopped; }
  bool Is(v1::RunState state) const {
    return stopped && stopped->state() == state;
  }

  // The newest checkpoint, or else the file that the run came with, or null.
  const v1::Checkpoint* LatestFile() const;
  // The same, but never a mere model.
  const v1::Checkpoint* LatestCheckpoint() const;
  // The report of the epoch that `checkpoint` ends, or null.
  const v1::EpochReport* EpochOf(const v1::Checkpoint& checkpoint) const;
  std::vector<std::string> Files() const;
};

// "run-7"
std::string RunName(RunId id);

// The durable state of every run.
class RunTable {
 public:
  // The only way it changes, live or in replay, so recovery cannot drift from
  // normal operation. Returns DataLoss and changes nothing if `record` does not
  // follow from those before it.
  absl::Status Apply(const v1::JournalRecord& record);

  RunId NextId() const { return last_id_ + 1; }
  const std::map<RunId, StoredRun>& all() const { return runs_; }
  std::set<std::string> Files() const;

  // By "run-7", or by a job's name for its newest run.
  absl::StatusOr<const StoredRun*> Find(std::string_view name) const;

  // The run that a request made, even if it has been deleted since.
  std::optional<RunId> FindRequest(const std::string& request_id) const;

 private:
  void Add(RunId id, const v1::Submitted& submitted);

  std::map<RunId, StoredRun> runs_;
  std::map<std::string, RunId> requests_;
  RunId last_id_ = 0;
};

}  // namespace lockstep::coordinator
