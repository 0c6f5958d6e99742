// The workers that are attached, and whether each is fit for work. None of this
// is stored: after a restart, workers attach again and say what they hold.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "coordinator/state/context.h"

namespace lockstep::coordinator {

struct Worker {
  WorkerId id = 0;
  std::string name;
  std::string device;
  std::string address;  // Where its peers reach it. May be empty.
  RunId run = kNoRun;
  // The lineage of the state that it may hold. See StoredRun::lineage.
  uint64_t lineage = 0;
  absl::Duration last_heard;  // In Context::uptime.

  // Each of these sets it aside. It can recover from being stuck and from a
  // fault of its machine, but only a restart clears the other two.
  bool leaving = false;
  std::string stuck;
  std::string fault;
  bool diverged = false;

  bool usable() const {
    return !leaving && stuck.empty() && fault.empty() && !diverged;
  }
  std::string SetAsideReason() const;
};

using WorkerTable = std::map<WorkerId, Worker>;

int CountUsable(const WorkerTable& workers);

// Returns FailedPrecondition if the worker cannot work with this coordinator.
absl::Status CheckHello(const v1::Hello& hello);

// Returns why the heartbeat shows the worker to be stuck, or an empty string. A
// slow step that still uses the CPU gets sixty times the stall limit.
std::string WhyStuck(const v1::Heartbeat& heartbeat,
                     const CoreOptions& options);

}  // namespace lockstep::coordinator
