#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/effects.h"

namespace lockstep::coordinator {

// What the journal says about one run.
struct StoredRun {
  RunId id = 0;
  v1::Submitted submitted;
  std::optional<v1::Plan> plan;
  std::vector<v1::EpochReport> history;
  std::optional<v1::Ended> ended;

  const v1::JobSpec& job() const { return submitted.job(); }
};

// "run-7"
std::string RunName(RunId id);

// Everything about `run` that is stored, but for its job and its history.
v1::Run Describe(const StoredRun& run);

// The durable state of every run.
class RunTable {
 public:
  // The only way it changes, live or in replay, so recovery cannot drift from
  // normal operation. Returns DataLoss and changes nothing if `record` does not
  // follow from those before it.
  absl::Status Apply(const v1::JournalRecord& record);

  RunId NextId() const { return runs_.empty() ? 1 : runs_.rbegin()->first + 1; }
  const std::map<RunId, StoredRun>& all() const { return runs_; }

  // By "run-7", or by a job's name for its newest run.
  absl::StatusOr<const StoredRun*> Find(std::string_view name) const;

 private:
  std::map<RunId, StoredRun> runs_;
};

}  // namespace lockstep::coordinator
