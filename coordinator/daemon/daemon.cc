#include "coordinator/daemon/daemon.h"

#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/os/fault_point.h"
#include "coordinator/checkpoints/stored_checkpoint.h"

namespace lockstep::coordinator {

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Open(
    const std::string& state_folder, const std::string& mirror_uri,
    const CoreOptions& options) {
  auto daemon = absl::WrapUnique(new Daemon(options));
  bool is_empty = true;
  ABSL_ASSIGN_OR_RETURN(
      daemon->store_,
      Store::Open(state_folder, [&](const v1::JournalRecord& record) {
        is_empty = false;
        return daemon->core_.Replay(record);
      }));
  std::optional<Mirror> mirror;
  if (!mirror_uri.empty()) {
    ABSL_ASSIGN_OR_RETURN(auto opened, Mirror::Open(mirror_uri, state_folder));
    mirror.emplace(std::move(opened));
    if (is_empty) ABSL_RETURN_IF_ERROR(daemon->RestoreFrom(*mirror));
  }
  ABSL_RETURN_IF_ERROR(daemon->store_->AdoptRestoredFiles());
  daemon->core_.BetweenDecisions([&](const RunTable& runs) {
    daemon->store_->Sweep(runs.Files());
    if (!mirror) return;
    daemon->mirror_ =
        std::make_unique<MirrorThread>(*std::move(mirror), daemon->core_);
  });
  daemon->Tick();
  return daemon;
}

absl::Status Daemon::RestoreFrom(Mirror& mirror) {
  const auto records = mirror.Restore(store_->RestoredFolder());
  // To start without them would hide the runs, and give their ids to others.
  ABSL_RETURN_IF_ERROR(records.status()).SetPrepend()
      << "cannot start from the mirror " << mirror.uri() << ": ";
  ABSL_RETURN_IF_ERROR(store_->Append(*records));
  for (const v1::JournalRecord& record : *records)
    ABSL_RETURN_IF_ERROR(core_.Replay(record));
  return absl::OkStatus();
}

// These threads' tasks report to the core, so they must finish first.
Daemon::~Daemon() {
  if (mirror_) mirror_->Stop();
  disk_.Finish();
}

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
  if (mirror_) mirror_->Report(list);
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
  if (mirror_) mirror_->Note(records);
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

void Daemon::Write(WriteTask task) {
  disk_.Post([this, task = std::move(task)] {
    const absl::Status written = writer_.Write(files(), task);
    core_.Tell([&](Core& core) { return core.FileWritten(task.run, written); });
  });
}

void Daemon::Read(ReadTask task) {
  disk_.Post([this, task = std::move(task)] {
    const absl::StatusOr<FileSource> file = files().Open(task.file);
    absl::StatusOr<FileData> data =
        file.ok() ? ReadFor(task, *file) : file.status();
    core_.Tell(
        [&](Core& core) { return core.FileRead(task.run, std::move(data)); });
  });
}

void Daemon::Remove(const std::string& file) {
  disk_.Post([this, file] {
    writer_.Discard(file);
    files().Remove(file);
  });
}

}  // namespace lockstep::coordinator
