// Carries out the core's Effects in the one safe order: sync the records, apply
// them, and only then send messages and remove files. So no worker acts on a
// decision that a crash could erase. The daemon and the tests share this code.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "coordinator/core/core.h"

namespace lockstep::coordinator {

// The disk and the network, as the core needs them. No method may call the
// core, except that traffic (Core::TakeTraffic) may be taken during Journal().
class Ports {
 public:
  virtual ~Ports() = default;

  // Stores all of the records or none, and syncs them before it returns.
  virtual absl::Status Journal(absl::Span<const v1::JournalRecord> records) = 0;

  // These only start their work, and must not block. Those on files take
  // effect in order. A file must be synced before Core::FileWritten hears of
  // its last bytes.
  virtual void Send(const Effects::Envelope& envelope) = 0;
  virtual void HangUp(WorkerId worker) = 0;
  virtual void Write(WriteTask task) = 0;
  virtual void Read(ReadTask task) = 0;
  virtual void Remove(const std::string& file) = 0;
};

// Carries out `effects`, and then whatever Core::Advance decides next. Returns
// whether the records of `effects` were stored. If any records are not, their
// messages are dropped and their run is paused.
absl::Status CarryOut(Effects effects, Core& core, Ports& ports);

}  // namespace lockstep::coordinator
