#include "coordinator/daemon/daemon.h"

#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/os/fault_point.h"

namespace lockstep::coordinator {

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Open(
    const std::string& state_folder, const CoreOptions& options) {
  auto daemon = absl::WrapUnique(new Daemon(options));
  ABSL_ASSIGN_OR_RETURN(
      daemon->store_,
      Store::Open(state_folder, [&](const v1::JournalRecord& record) {
        return daemon->core_.Replay(record);
      }));
  daemon->core_.BetweenDecisions(
      [&](const RunTable& runs) { daemon->store_->Sweep(runs.Files()); });
  daemon->Tick();
  return daemon;
}

// The disk thread's tasks report to the core, so they must finish first.
Daemon::~Daemon() { disk_.Finish(); }

void Daemon::Tick() {
  absl::Duration uptime;
  core_.Tell([&](Core& core) {
    Effects effects = core.Tick(absl::Now());
    uptime = core.context().uptime;
    return effects;
  });
  if (uptime <= next_refill_) return;
  next_refill_ = uptime + absl::Seconds(1);
  core_.BetweenDecisions([&](const RunTable&) { store_->RefillReserve(); });
}

absl::StatusOr<WorkerId> Daemon::Attach(const v1::Hello& hello,
                                        WorkerStream& stream) {
  WorkerId worker = 0;
  ABSL_RETURN_IF_ERROR(core_.Change([&](Core& core) -> absl::StatusOr<Effects> {
    worker = ++last_worker_;
    ABSL_RETURN_IF_ERROR(core.Attach(worker, hello));
    streams_[worker] = &stream;
    return Effects();
  }));
  return worker;
}

void Daemon::Detach(WorkerId worker) {
  core_.Tell([&](Core& core) {
    streams_.erase(worker);
    return core.Detach(worker);
  });
}

void Daemon::Report(MetricList& list) {
  std::error_code error;
  if (const auto space = std::filesystem::space(files().PathOf(""), error);
      !error) {
    list.Add("lockstep_state_free_bytes", "Room on the state folder's disk.",
             space.available);
  }
  core_.Inspect([&](const Core& core) { metrics_.Report(core, list); });
}

absl::StatusOr<std::filesystem::path> Daemon::Snapshot() {
  absl::StatusOr<std::filesystem::path> copy;
  core_.BetweenDecisions(
      [&](const RunTable& runs) { copy = store_->Snapshot(runs.Files()); });
  return copy;
}

absl::Status Daemon::Journal(absl::Span<const v1::JournalRecord> records) {
  for (const v1::JournalRecord& record : records) {
    if (record.has_epoch()) FaultPoint("epoch-syncing", record.epoch().epoch());
  }
  absl::Status stored = store_->Append(records);
  metrics_.Count(records, stored);
  if (!stored.ok()) return stored;
  for (const v1::JournalRecord& record : records) {
    if (record.has_submitted()) FaultPoint("submit-recorded");
    if (record.has_saved()) {
      FaultPoint("checkpoint-recorded",
                 record.saved().state().outcome().steps());
    }
    if (record.has_epoch())
      FaultPoint("epoch-recorded", record.epoch().epoch());
  }
  return absl::OkStatus();
}

void Daemon::Send(const Effects::Envelope& envelope) {
  if (const auto stream = streams_.find(envelope.to); stream != streams_.end())
    stream->second->outbox.Post(envelope.message);
}

void Daemon::HangUp(WorkerId worker) {
  if (const auto stream = streams_.find(worker); stream != streams_.end())
    stream->second->hang_up();
}

void Daemon::Write(FileTask task) {
  disk_.Post([this, task = std::move(task)] {
    const absl::Status written = files().WriteAndSync(task.file, task.bytes);
    core_.Tell([&](Core& core) { return core.FileWritten(task.run, written); });
  });
}

void Daemon::Read(FileTask task) {
  disk_.Post([this, task = std::move(task)] {
    absl::StatusOr<std::string> bytes = files().Read(task.file);
    core_.Tell(
        [&](Core& core) { return core.FileRead(task.run, std::move(bytes)); });
  });
}

void Daemon::Remove(const std::string& file) {
  disk_.Post([this, file] { files().Remove(file); });
}

}  // namespace lockstep::coordinator
