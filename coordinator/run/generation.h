// A generation, and the phases that it goes through.
//
// A generation is one attempt at a run by one fixed set of workers. Its id is
// in every message, and both ends drop messages of any other generation. So
// nothing is ever repaired in place: whatever changes, the generation ends and
// a new one begins, and late messages can do no harm.
//
//                        +--> Planning    if the run has no plan yet
//     Halt --> Halting --+
//               |   ^    +--> Training
//               v   |
//              Saving
//
// Every phase can end in a new Halt. next_generation.h decides what follows
// Halting, and proto/worker.proto has the messages.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "common/protocol/reducer.h"
#include "coordinator/run/replica_comparison.h"
#include "coordinator/state/effects.h"
#include "coordinator/state/worker_table.h"

namespace lockstep::coordinator {

// The members were told to stop, and each answers with the state that it holds.
struct Halting {
  absl::Duration since;
  std::map<WorkerId, v1::Halted> answers;
};

// One member sends the newest state as a checkpoint. Once that is on disk the
// generation is Halting again, with the same answers.
struct Saving {
  Halting halting;
};

// The members make the first pass over the data. The coordinator only relays
// their messages. The leader's plan ends the generation.
struct Planning {};

// The members go through their rounds, and may send their sums to be added. The
// last epoch ends the generation, and the next one saves the model.
struct Training {
  Reducer reducer;
  ReportCollector reports;
  // When a member first said that it cannot reach a peer.
  std::optional<absl::Duration> peer_lost_at;
};

using Phase = std::variant<Halting, Saving, Planning, Training>;

// Decisions that training traffic has called for. Traffic is taken even while
// the journal is busy (see Core::TakeTraffic), so these wait for their turn.
struct Backlog {
  bool empty() const {
    return reports.empty() && !checkpoint_is_ready && setback.empty();
  }

  std::vector<ReportSet> reports;
  bool checkpoint_is_ready = false;
  std::string setback;
};

struct Generation {
  // Returns null in any other phase.
  template <typename P>
  P* As() {
    return std::get_if<P>(&phase);
  }
  template <typename P>
  bool Is() const {
    return std::holds_alternative<P>(phase);
  }

  uint64_t id = 0;
  Phase phase;
  // Set when it cannot or should not go on. The next Advance() then halts it.
  bool must_end = false;
  // The uptime at which a member or the disk last did something for it.
  absl::Duration last_activity;
  Backlog backlog;
};

}  // namespace lockstep::coordinator
