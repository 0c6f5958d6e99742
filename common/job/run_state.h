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

// Grows with every round of training.
inline int64_t Position(const v1::Outcome& outcome) {
  return outcome.steps() + outcome.epochs();
}

inline bool IsFinal(const v1::Outcome& outcome, const v1::JobSpec& job) {
  return outcome.stopped_early() || outcome.epochs() >= job.epochs();
}

inline bool HasEnded(v1::RunState state) {
  return state == v1::RUN_STATE_SUCCEEDED || state == v1::RUN_STATE_FAILED ||
         state == v1::RUN_STATE_CANCELLED;
}

}  // namespace lockstep
