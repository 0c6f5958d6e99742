#include "coordinator/daemon/shared_core.h"

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "coordinator/daemon/record_log.h"

namespace lockstep::coordinator {

absl::Status SharedCore::Replay(const v1::JournalRecord& record) {
  const absl::MutexLock lock(core_mutex_);
  return core_.Apply(record);
}

absl::Status SharedCore::Change(
    absl::FunctionRef<absl::StatusOr<Effects>(Core&)> decide) {
  absl::Status status;
  decisions_.Run([&] { status = Decide(decide); });
  return status;
}

void SharedCore::Tell(absl::FunctionRef<Effects(Core&)> tell) {
  Change(tell).IgnoreError();
}

void SharedCore::Receive(WorkerId worker, v1::WorkerMessage message) {
  {
    const absl::MutexLock lock(core_mutex_);
    if (core_.IsTraffic(worker, message)) {
      const Core::TrafficResult result =
          core_.TakeTraffic(worker, std::move(message));
      // Sent under the lock, so that they cannot pass a later Halt.
      for (const Effects::Envelope& reply : result.replies) world_.Send(reply);
      if (result.backlog == kNoRun) return;
      decisions_.Post([this, run = result.backlog] {
        Decide([&](Core& core) {
          return core.ClearBacklog(run);
        }).IgnoreError();
      });
      return;
    }
  }
  Tell([&](Core& core) { return core.Handle(worker, std::move(message)); });
}

void SharedCore::Visit(absl::FunctionRef<void(const Core&)> look) {
  decisions_.Run([&] {
    const absl::MutexLock lock(core_mutex_);
    look(core_);
  });
}

void SharedCore::BetweenDecisions(
    absl::FunctionRef<void(const RunTable&)> work) {
  // Only the decision thread changes the runs, so it can read them unlocked.
  decisions_.Run([&] { work(core_.runs()); });
}

bool SharedCore::WaitUntil(absl::FunctionRef<bool(const Core&)> condition,
                           absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  uint64_t seen = 0;
  const auto check = [&](const Core& core) {
    const absl::MutexLock lock(counts_mutex_);
    seen = decision_count_;
    return condition(core);
  };
  const auto decided = [&] { return decision_count_ != seen; };
  while (!Inspect(check)) {
    const absl::MutexLock lock(counts_mutex_);
    if (absl::Now() >= deadline ||
        !counts_mutex_.AwaitWithDeadline(absl::Condition(&decided), deadline)) {
      return false;
    }
  }
  return true;
}

void SharedCore::WaitForRecords(uint64_t& seen, absl::Duration timeout) {
  const absl::MutexLock lock(counts_mutex_);
  const auto grown = [&] { return append_count_ != seen; };
  counts_mutex_.AwaitWithTimeout(absl::Condition(&grown), timeout);
  seen = append_count_;
}

absl::Status SharedCore::Decide(
    absl::FunctionRef<absl::StatusOr<Effects>(Core&)> decide) {
  {
    // Waiters queue behind this decision, so they may be woken before it.
    const absl::MutexLock lock(counts_mutex_);
    ++decision_count_;
  }
  const absl::MutexLock lock(core_mutex_);
  ABSL_ASSIGN_OR_RETURN(Effects effects, decide(core_));
  return CarryOut(std::move(effects), core_, *this);
}

// CarryOut calls this with the lock held. It is the only place where a decision
// releases the lock, and so the only place where traffic can interleave with
// one.
absl::Status SharedCore::Journal(absl::Span<const v1::JournalRecord> records) {
  const RecordLog log(records, core_);
  core_mutex_.unlock();
  absl::Status stored = world_.Journal(records);
  log.Write(stored);
  {
    const absl::MutexLock lock(counts_mutex_);
    ++append_count_;
  }
  core_mutex_.lock();
  return stored;
}

}  // namespace lockstep::coordinator
