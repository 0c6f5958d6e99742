#include "coordinator/core/carry_out.h"

#include <utility>

#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

absl::Status CarryOutOnce(Effects effects, Core& core, Ports& ports) {
  for (v1::JournalRecord& record : effects.records) core.Stamp(record);
  absl::Status stored = effects.records.empty()
                            ? absl::OkStatus()
                            : ports.Journal(effects.records);
  if (stored.ok()) {
    for (const v1::JournalRecord& record : effects.records)
      CHECK_EQ(core.Apply(record), absl::OkStatus());
    for (const Effects::Envelope& envelope : effects.messages)
      ports.Send(envelope);
    for (const std::string& file : effects.removals) ports.Remove(file);
  } else {
    core.JournalFailed(effects.records, stored);
  }
  // These are safe even if the records were lost, and the core waits for them.
  for (const WorkerId worker : effects.hang_ups) ports.HangUp(worker);
  for (WriteTask& task : effects.writes) ports.Write(std::move(task));
  for (ReadTask& task : effects.reads) ports.Read(std::move(task));
  return stored;
}

}  // namespace

absl::Status CarryOut(Effects effects, Core& core, Ports& ports) {
  absl::Status stored = CarryOutOnce(std::move(effects), core, ports);
  for (Effects next = core.Advance(); !next.empty(); next = core.Advance())
    CarryOutOnce(std::move(next), core, ports).IgnoreError();
  return stored;
}

}  // namespace lockstep::coordinator
