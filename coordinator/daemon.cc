#include "coordinator/daemon.h"

#include <random>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/os/files.h"
#include "glog/logging.h"

namespace lockstep::coordinator {

Daemon::Daemon() : core_(std::random_device()()) {}

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Open(
    const std::string& state_folder) {
  auto daemon = absl::WrapUnique(new Daemon());
  ABSL_ASSIGN_OR_RETURN(
      daemon->store_,
      Store::Open(state_folder, [&](const v1::JournalRecord& record) {
        return daemon->core_.Apply(record);
      }));
  return daemon;
}

absl::Status Daemon::Change(
    absl::FunctionRef<absl::StatusOr<Effects>(Core&)> decide) {
  const absl::MutexLock lock(mutex_);
  ABSL_RETURN_IF_ERROR(health_);
  ABSL_ASSIGN_OR_RETURN(Effects effects, decide(core_));
  do {
    health_ = CarryOut(effects);
    ABSL_RETURN_IF_ERROR(health_);
    effects = core_.Advance();
  } while (!effects.empty());
  return absl::OkStatus();
}

absl::Status Daemon::CarryOut(const Effects& effects) {
  for (const auto& [run, bytes] : effects.models)
    ABSL_RETURN_IF_ERROR(WriteDurably(ModelPath(run), bytes));
  ABSL_RETURN_IF_ERROR(store_->Append(effects.records));
  for (const v1::JournalRecord& record : effects.records) {
    CHECK_EQ(core_.Apply(record), absl::OkStatus());
    ++records_;
    LOG_IF(INFO, record.has_submitted())
        << RunName(record.run()) << " submitted";
    LOG_IF(INFO, record.has_ended())
        << RunName(record.run())
        << " ended: " << v1::RunState_Name(record.ended().state()) << " "
        << record.ended().reason();
  }
  for (const auto& [worker, message] : effects.messages) {
    if (const auto outbox = outboxes_.find(worker); outbox != outboxes_.end())
      outbox->second->Post(message);
  }
  return absl::OkStatus();
}

void Daemon::WaitForRecords(uint64_t& seen, absl::Duration timeout) {
  const absl::MutexLock lock(mutex_);
  const auto grown = [&] { return records_ != seen; };
  mutex_.AwaitWithTimeout(absl::Condition(&grown), timeout);
  seen = records_;
}

absl::StatusOr<WorkerId> Daemon::Attach(const v1::Hello& hello,
                                        Outbox& outbox) {
  WorkerId worker = 0;
  const absl::Status attached =
      Change([&](Core& core) -> absl::StatusOr<Effects> {
        worker = ++last_worker_;
        ABSL_RETURN_IF_ERROR(core.Attach(worker, hello));
        outboxes_[worker] = &outbox;
        return Effects();
      });
  if (attached.ok()) return worker;
  Detach(worker);
  return attached;
}

void Daemon::Detach(WorkerId worker) {
  Change([&](Core& core) { return core.Detach(worker); }).IgnoreError();
  const absl::MutexLock lock(mutex_);
  outboxes_.erase(worker);
}

absl::Status Daemon::health() {
  const absl::MutexLock lock(mutex_);
  return health_;
}

}  // namespace lockstep::coordinator
