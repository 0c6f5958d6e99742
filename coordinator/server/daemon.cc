#include "coordinator/server/daemon.h"

#include <limits>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/os/fault_point.h"
#include "common/os/files.h"

namespace lockstep::coordinator {
namespace {

absl::Status WriteCheckpoint(const std::string& path, std::string_view bytes) {
  FaultPoint("checkpoint-received");
  ABSL_ASSIGN_OR_RETURN(const auto file, DurableFile::Create(path));
  ABSL_RETURN_IF_ERROR(file->Append(bytes));
  FaultPoint("checkpoint-written");
  ABSL_RETURN_IF_ERROR(file->Commit());
  FaultPoint("checkpoint-synced");
  return absl::OkStatus();
}

}  // namespace

Daemon::Daemon(const CoreOptions& options)
    : core_(options), disk_thread_([this] {
        while (auto task = disk_tasks_.Take()) (*task)();
      }) {}

Daemon::~Daemon() {
  disk_tasks_.Close();
  disk_thread_.join();
}

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Open(
    const std::string& state_folder, const CoreOptions& options) {
  auto daemon = absl::WrapUnique(new Daemon(options));
  ABSL_ASSIGN_OR_RETURN(
      daemon->store_,
      Store::Open(state_folder, [&](const v1::JournalRecord& record) {
        return daemon->core_.Apply(record);
      }));
  daemon->store_->Sweep(daemon->core_.runs().Files());
  daemon->Tell([](Core& core) { return core.Tick(absl::Now()); });
  return daemon;
}

absl::Status Daemon::Change(
    absl::FunctionRef<absl::StatusOr<Effects>(Core&)> decide) {
  const absl::MutexLock lock(mutex_);
  if (core_.context().uptime > next_refill_) {
    next_refill_ = core_.context().uptime + absl::Seconds(1);
    store_->RefillReserve();
  }
  ABSL_ASSIGN_OR_RETURN(Effects effects, decide(core_));
  return CarryOut(std::move(effects), core_, *this);
}

void Daemon::Tell(absl::FunctionRef<Effects(Core&)> tell) {
  Change(tell).IgnoreError();
}

void Daemon::WaitForRecords(uint64_t& seen, absl::Duration timeout) {
  const absl::MutexLock lock(mutex_);
  const auto grown = [&] { return appends_ != seen; };
  mutex_.AwaitWithTimeout(absl::Condition(&grown), timeout);
  seen = appends_;
}

bool Daemon::WaitUntil(absl::FunctionRef<bool(const Core&)> condition,
                       absl::Duration timeout) {
  const absl::MutexLock lock(mutex_);
  const auto holds = [&] { return condition(core_); };
  return mutex_.AwaitWithTimeout(absl::Condition(&holds), timeout);
}

absl::StatusOr<WorkerId> Daemon::Attach(const v1::Hello& hello,
                                        WorkerLine& line) {
  WorkerId worker = 0;
  ABSL_RETURN_IF_ERROR(Change([&](Core& core) -> absl::StatusOr<Effects> {
    worker = ++last_worker_;
    ABSL_RETURN_IF_ERROR(core.Attach(worker, hello));
    lines_[worker] = &line;
    return Effects();
  }));
  return worker;
}

void Daemon::Detach(WorkerId worker) {
  Tell([&](Core& core) {
    lines_.erase(worker);
    return core.Detach(worker);
  });
}

void Daemon::Report(MetricList& list) {
  std::error_code error;
  if (const auto space = std::filesystem::space(PathOf(""), error); !error) {
    list.Add("lockstep_state_free_bytes", "Room on the state folder's disk.",
             space.available);
  }
  const absl::MutexLock lock(mutex_);
  activity_.Report(core_, list);
}

absl::StatusOr<std::string> Daemon::ReadCheckpoint(
    const std::string& file) const {
  std::error_code error;
  if (!std::filesystem::exists(PathOf(file), error) && !error)
    return absl::NotFoundError(file);
  return ReadFile(PathOf(file), std::numeric_limits<int64_t>::max());
}

absl::StatusOr<std::filesystem::path> Daemon::Snapshot() {
  const absl::MutexLock lock(mutex_);
  return store_->Snapshot(core_.runs().Files());
}

absl::Status Daemon::Journal(absl::Span<const v1::JournalRecord> records) {
  ++appends_;
  if (absl::Status stored = store_->Append(records); !stored.ok()) {
    activity_.JournalFailed(stored);
    return stored;
  }
  for (const v1::JournalRecord& record : records) {
    activity_.Record(record, core_);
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
  if (const auto line = lines_.find(envelope.to); line != lines_.end())
    line->second->outbox.Post(envelope.message);
}

void Daemon::HangUp(WorkerId worker) {
  if (const auto line = lines_.find(worker); line != lines_.end())
    line->second->hang_up();
}

void Daemon::Write(FileTask task) {
  disk_tasks_.Post([this, task = std::move(task)] {
    const absl::Status written = WriteCheckpoint(PathOf(task.file), task.bytes);
    Tell([&](Core& core) { return core.FileWritten(task.run, written); });
  });
}

void Daemon::Read(FileTask task) {
  disk_tasks_.Post([this, task = std::move(task)] {
    absl::StatusOr<std::string> bytes = ReadCheckpoint(task.file);
    Tell([&](Core& core) { return core.FileRead(task.run, std::move(bytes)); });
  });
}

void Daemon::Remove(const std::string& file) {
  disk_tasks_.Post([path = PathOf(file)] {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  });
}

}  // namespace lockstep::coordinator
