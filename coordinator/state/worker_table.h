#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "coordinator/state/context.h"

namespace lockstep::coordinator {

// An attached worker. None of this is stored: workers bring it when they
// attach.
struct Worker {
  WorkerId id = 0;
  std::string name;
  std::string device;
  std::string address;   // For its peers. May be empty.
  RunId run = 0;         // Zero while it is idle.
  uint64_t lineage = 0;  // Of the state that it may hold.
  absl::Duration last_heard;
  bool leaving = false;
  // Why it gets no work. It can get over being stuck and over a fault of its
  // machine, but not over diverging.
  std::string stuck;
  std::string fault;
  bool diverged = false;

  bool usable() const {
    return !leaving && stuck.empty() && fault.empty() && !diverged;
  }
  std::string SetAsideReason() const;
};

using WorkerTable = std::map<WorkerId, Worker>;

// FailedPrecondition if the worker cannot work with this coordinator.
absl::Status CheckHello(const v1::Hello& hello);

// Why the heartbeat shows a worker to be stuck, or nothing. A slow step is not
// stuck while it computes, unless it takes sixty times the stall limit.
std::string WhyStuck(const v1::Heartbeat& heartbeat,
                     const CoreOptions& options);

}  // namespace lockstep::coordinator
