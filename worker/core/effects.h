// What the worker's Core wants done at once after an event: messages to send
// and resources to release. Effects have no results. Anything that takes long
// or can fail is Work (work.h).
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/protocol/reducer.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// The parts of a worker's machine that can be tested on their own.
enum class MachinePart { kCacheFolder, kDevice };

// Carry these out in the order of the fields.
struct Effects {
  struct PeerEnvelope {
    int rank = 0;
    std::string address;
    v1::PeerMessage message;
    // Whether the message's part points into a trainer, which may change or go
    // once these effects are carried out.
    bool borrows = false;

    // Returns a message that can be kept.
    v1::PeerMessage Release() {
      if (borrows) {
        v1::SumChunk& part = *message.mutable_part();
        part.set_gradient(CopyOfCord(part.gradient()));
      }
      return std::move(message);
    }
  };

  // Adds a message for the coordinator. The Core fills in its generation.
  v1::WorkerMessage& AddMessage() { return to_coordinator.emplace_back(); }
  // The same for another worker.
  v1::PeerMessage& AddPeerMessage(const v1::Peer& to) {
    to_peers.push_back({.rank = to.rank(), .address = to.address()});
    return to_peers.back().message;
  }
  bool has_messages() const {
    return !to_coordinator.empty() || !to_peers.empty();
  }

  // Release the first pass's files and its planner.
  bool close_first_pass = false;
  // Release the loaded rows, so that the next LoadRows reads the files again.
  bool drop_rows = false;
  // Release whatever else was cached for the run.
  bool drop_caches = false;
  // The streams to other workers belong to a generation that has ended.
  bool hang_up_on_peers = false;

  // The first-pass work that follows is on the files of this order.
  std::optional<v1::PlanOrder> open_first_pass;

  // Test this part of the machine, which may have caused the failure in
  // `to_coordinator`. If it is broken, the coordinator must hear that first, so
  // that the run loses a worker and does not fail.
  std::optional<MachinePart> suspect;

  std::vector<PeerEnvelope> to_peers;
  // Pieces of a checkpoint may be sent after later messages, so that training
  // need not wait for them.
  std::vector<v1::WorkerMessage> to_coordinator;
};

}  // namespace lockstep::worker
