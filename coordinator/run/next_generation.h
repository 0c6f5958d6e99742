// The recovery rule: how a run goes on after a worker is lost or joins, after a
// restart, and at a pause or its end. This is where lanes are reassigned.
//
// Training is deterministic, so any replica's state is a valid state of the
// run, and redoing work changes nothing. One rule therefore covers every case.
// Once all members have halted and said what they hold:
//
//   1. Find the newest state, in a member's memory or in a checkpoint.
//   2. If members that reached it disagree, go back to the checkpoint.
//   3. Record any epochs that the journal has missed.
//   4. Save that state as a checkpoint if a member needs it and cannot get it
//      from a peer, or if a member is leaving and the state could be lost.
//   5. Assign the lanes to the members that stay, and train from that state.
//
// DecideNextGeneration is a pure function that returns the first of these steps
// that is still to do. Execution takes the step and asks again, until the
// members have their orders or have all been released.
#pragma once

#include <cstdint>
#include <set>
#include <variant>
#include <vector>

#include "absl/types/span.h"
#include "coordinator/run/replica_comparison.h"
#include "coordinator/scheduling/placement.h"
#include "coordinator/state/run_table.h"

namespace lockstep::coordinator {

struct HaltedMember {
  WorkerId id = 0;
  // The most lanes that it can take. Zero if it is leaving or set aside.
  int capacity = 0;
  // What it holds. Never null.
  const v1::Halted* answer = nullptr;
};

struct NextGeneration {
  // The run has no work for anyone at present.
  struct ReleaseAll {};
  // No state in memory can be trusted.
  struct Rewind {
    Disagreement disagreement;
    int64_t steps = 0;
  };
  struct RecordEpochs {
    std::vector<v1::EpochReport> epochs;
  };
  struct Save {
    int holder_rank = 0;
    v1::StateSummary state;
  };
  // The final state is on disk.
  struct Succeed {};
  // The first `keep` members make the first pass over the data.
  struct Plan {
    int keep = 0;
  };
  // The first `keep` members stay. Those that get no lanes become spares.
  struct Train {
    int keep = 0;
    LaneAssignment lanes;
    v1::StateSummary state;      // Empty at step 0.
    std::set<WorkerId> holders;  // The members that have `state` in memory.
    // The file that the others start from. Null if all are holders, if the run
    // starts from its seed, or under `from_peers`. It points into the
    // StoredRun.
    const v1::Checkpoint* file = nullptr;
    bool from_peers = false;  // Whether holders send the others their state.
  };

  // All members, by their new ranks.
  std::vector<WorkerId> ranking;
  std::variant<ReleaseAll, Rewind, RecordEpochs, Save, Succeed, Plan, Train>
      step;
};

// `share` is how many workers the run may keep. `placement` divides the lanes
// among them, and gives each at least one if `pinned`. `peers_pass_state` says
// whether newcomers should get the state from other members.
NextGeneration DecideNextGeneration(const StoredRun& run,
                                    absl::Span<const HaltedMember> members,
                                    int share, const Placement& placement,
                                    bool pinned, bool peers_pass_state = false);

}  // namespace lockstep::coordinator
