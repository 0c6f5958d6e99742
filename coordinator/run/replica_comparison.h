// Checks that the workers' replicas of the model are still identical.
//
// Every member reports a digest of its whole state after each epoch and before
// each checkpoint. Training is deterministic, so digests that differ at one
// position mean faulty hardware or a bug. Neither an epoch nor a checkpoint is
// recorded until all members have agreed on it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "coordinator/state/worker_table.h"
#include "proto/worker.pb.h"

namespace lockstep::coordinator {

// Each worker's digest of its state at one position.
using Digests = std::map<WorkerId, std::string>;

struct Disagreement {
  // The workers outside a strict majority or, without one, all of them.
  std::vector<WorkerId> suspects;
  bool has_majority = false;
};

// Returns nothing if all digests are equal.
std::optional<Disagreement> CompareReplicas(const Digests& digests);

// Marks the suspects among `members` as diverged, if a majority outvoted them.
// Returns the text of the incident.
std::string BlameSuspects(const Disagreement& disagreement, int64_t steps,
                          absl::Span<Worker* const> members);

// What all members reported at one position.
struct ReportSet {
  v1::Outcome outcome;
  Digests digests;
  // Epochs are recorded from the leader's report, because its timings are the
  // ones that its checkpoints keep.
  v1::Report from_leader;
};

// Groups one generation's reports by position.
class ReportCollector {
 public:
  // Returns the set that `report` completes, if any. Incomplete sets from
  // earlier positions are then dropped. The first of `members` is the leader.
  std::optional<ReportSet> Add(WorkerId from, const v1::Report& report,
                               absl::Span<Worker* const> members);

 private:
  std::map<int64_t, std::map<WorkerId, v1::Report>> by_position_;
};

}  // namespace lockstep::coordinator
