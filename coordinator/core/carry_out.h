#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "coordinator/core/core.h"

namespace lockstep::coordinator {

// The world round the core. No call may come back into the core.
class Ports {
 public:
  virtual ~Ports() = default;

  // All or nothing, and synced before it returns.
  virtual absl::Status Journal(absl::Span<const v1::JournalRecord> records) = 0;

  // These only start their work. A write must be synced before the core hears
  // of it, through FileWritten.
  virtual void Send(const Effects::Envelope& envelope) = 0;
  virtual void HangUp(WorkerId worker) = 0;
  virtual void Write(FileTask task) = 0;
  virtual void Read(FileTask task) = 0;
  virtual void Remove(const std::string& file) = 0;
};

// Journals the records and applies them, and only then sends and removes, so
// that nothing acts on a decision that a crash could erase. It goes on with
// what the core decides next. Returns whether the records of `effects` were
// stored.
absl::Status CarryOut(Effects effects, Core& core, Ports& ports);

}  // namespace lockstep::coordinator
