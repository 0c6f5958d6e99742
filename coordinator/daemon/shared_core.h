// Lets the server's threads share the core, without gradient sums ever waiting
// for the disk. There are two ways in.
//
// *Decisions* (commands, ticks, lost workers, finished files) and clients'
// reads queue for one thread, which carries each out to its end before the
// next. So a client never sees a decision whose record is not synced, nor half
// of one.
//
// *Traffic* (see Core::TakeTraffic) is taken on the thread that received it. It
// needs only the lock on the core, which the decision thread releases while it
// waits for the journal. When traffic calls for a decision, such as recording
// an epoch, that joins the queue and training goes on. Epochs that end during
// one sync are recorded together in the next.
//
// A worker's messages reach the core in the order in which it sent them,
// because Receive() returns only when the core has taken the message.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "coordinator/core/carry_out.h"
#include "coordinator/core/core.h"
#include "coordinator/daemon/task_thread.h"

namespace lockstep::coordinator {

// Thread-safe. No callback may call back into it.
class SharedCore final : private Ports {
 public:
  // `world` must outlive it. Its Journal() is called on the decision thread,
  // without the lock. Its other methods are called with the lock held.
  SharedCore(const CoreOptions& options, Ports& world)
      : world_(world), core_(options) {}

  // Applies a record that is already in the journal, before any other call.
  absl::Status Replay(const v1::JournalRecord& record);

  // Calls `decide` with the core, and returns once its records are durable.
  absl::Status Change(absl::FunctionRef<absl::StatusOr<Effects>(Core&)> decide);
  // The same for an event, where the core itself deals with a failed write.
  void Tell(absl::FunctionRef<Effects(Core&)> tell);

  // Call it from one thread for each worker.
  void Receive(WorkerId worker, v1::WorkerMessage message);

  // Returns what `look` returns for the core, between two decisions.
  template <typename Look>
  auto Inspect(const Look& look) {
    using Result = decltype(look(std::as_const(core_)));
    if constexpr (std::is_void_v<Result>) {
      Visit(look);
    } else {
      std::optional<Result> result;
      Visit([&](const Core& core) { result.emplace(look(core)); });
      return *std::move(result);
    }
  }

  // For slow work on the state folder. No record is stored or applied until
  // `work` returns, but traffic goes on.
  void BetweenDecisions(absl::FunctionRef<void(const RunTable&)> work);

  // Returns whether `condition` came true in time. It is checked after
  // decisions, and not after traffic.
  bool WaitUntil(absl::FunctionRef<bool(const Core&)> condition,
                 absl::Duration timeout);
  // Waits until the journal has been written since `seen`, which it updates.
  void WaitForRecords(uint64_t& seen, absl::Duration timeout);

 private:
  void Visit(absl::FunctionRef<void(const Core&)> look);
  // Runs on the decision thread.
  absl::Status Decide(absl::FunctionRef<absl::StatusOr<Effects>(Core&)> decide);

  absl::Status Journal(absl::Span<const v1::JournalRecord> records) override;
  void Send(const Effects::Envelope& envelope) override {
    world_.Send(envelope);
  }
  void HangUp(WorkerId worker) override { world_.HangUp(worker); }
  void Write(WriteTask task) override { world_.Write(std::move(task)); }
  void Read(ReadTask task) override { world_.Read(std::move(task)); }
  void Remove(const std::string& file) override { world_.Remove(file); }

  Ports& world_;
  absl::Mutex core_mutex_;
  Core core_;

  // Waiters have their own lock, so that sums do not check their conditions.
  absl::Mutex counts_mutex_;
  uint64_t decision_count_ = 0;
  uint64_t append_count_ = 0;

  // Comes last, so that its waiting tasks run before the rest is destroyed.
  TaskThread decisions_;
};

}  // namespace lockstep::coordinator
