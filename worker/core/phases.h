// The phases that a worker goes through in one generation, each with the data
// that only it needs. A Halt leads from any phase to Halted, and a failure
// leads from any phase to Idle.
//
//   Halted --forget--> Idle
//          --plan----> LeadingFirstPass or HelpingFirstPass
//          --train---> [Receiving or Sharing] --> LoadingRows
//                                             --> CreatingTrainer --> Training
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "proto/worker.pb.h"
#include "worker/core/first_pass.h"
#include "worker/core/incoming_state.h"
#include "worker/core/step_loop.h"

namespace lockstep::worker {

// What the phases before Training keep for the step loop.
struct Backlog {
  // From the Halt: how many epochs the coordinator has on record.
  int64_t known_epochs = 0;
  // Messages from peers that started sooner. They may even arrive before this
  // worker's own TrainOrder, since they come over other streams.
  std::vector<v1::PeerMessage> peer_messages;
};

namespace phase {

// Ignores everything until the next Halt.
struct Idle {};

// Has told the coordinator which state it holds, and waits for an order.
struct Halted {
  Backlog backlog;
  std::optional<OutgoingState> saving;  // If it was told to save that.
};

// The leader's data outlasts a generation, so the Core keeps it.
struct LeadingFirstPass {};

struct HelpingFirstPass {
  FirstPassHelper helper;
};

// Waits for the rest of the file that it is to start from.
struct Receiving {
  Backlog backlog;
  IncomingState incoming;
};

// Sends its own state to the order's newcomers.
struct Sharing {
  Backlog backlog;
  OutgoingState outgoing;
};

struct LoadingRows {
  Backlog backlog;
};

struct CreatingTrainer {
  Backlog backlog;
};

using Training = StepLoop;

}  // namespace phase

using Phase =
    std::variant<phase::Idle, phase::Halted, phase::LeadingFirstPass,
                 phase::HelpingFirstPass, phase::Receiving, phase::Sharing,
                 phase::LoadingRows, phase::CreatingTrainer, phase::Training>;

}  // namespace lockstep::worker
