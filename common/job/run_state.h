// Small questions about a run's state and progress, which the coordinator and
// the client must answer alike.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "proto/client.pb.h"

namespace lockstep {

// The word that users see: queued, running, ...
inline std::string StateName(v1::RunState state) {
  return absl::AsciiStrToLower(
      absl::StripPrefix(v1::RunState_Name(state), "RUN_STATE_"));
}

// Orders the states of one run. It grows with every training step and with the
// end of every epoch.
inline int64_t Position(const v1::Outcome& outcome) {
  return outcome.steps() + outcome.epochs();
}

// Whether the job has no training left after this outcome.
inline bool IsFinal(const v1::Outcome& outcome, const v1::JobSpec& job) {
  return outcome.stopped_early() || outcome.epochs() >= job.epochs();
}

// A paused run has not ended.
inline bool HasEnded(v1::RunState state) {
  switch (state) {
    case v1::RUN_STATE_SUCCEEDED:
    case v1::RUN_STATE_FAILED:
    case v1::RUN_STATE_CANCELLED:
      return true;
    case v1::RUN_STATE_UNSPECIFIED:
    case v1::RUN_STATE_QUEUED:
    case v1::RUN_STATE_PLANNING:
    case v1::RUN_STATE_RUNNING:
    case v1::RUN_STATE_WAITING:
    case v1::RUN_STATE_PAUSED:
    case v1::RunState_INT_MIN_SENTINEL_DO_NOT_USE_:
    case v1::RunState_INT_MAX_SENTINEL_DO_NOT_USE_:
      break;
  }
  return false;
}

}  // namespace lockstep
