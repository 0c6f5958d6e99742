#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/os/mailbox.h"
#include "coordinator/core/carry_out.h"
#include "coordinator/core/core.h"
#include "coordinator/server/activity.h"
#include "coordinator/store/store.h"

namespace lockstep::coordinator {

// One worker's stream.
struct WorkerLine {
  Mailbox<std::shared_ptr<const v1::CoordinatorMessage>> outbox;
  // Ends the stream at once, even if a write is blocked.
  std::function<void()> hang_up;
};

// Lets the server's threads take turns at the core, and carries out what it
// decides. Files are written on a thread of their own. Thread-safe.
class Daemon final : private Ports {
 public:
  static absl::StatusOr<std::unique_ptr<Daemon>> Open(
      const std::string& state_folder, const CoreOptions& options);
  ~Daemon() override;

  // Calls `decide` with the core, and returns once its records are durable.
  absl::Status Change(absl::FunctionRef<absl::StatusOr<Effects>(Core&)> decide);
  // The same, for events whose failure the core deals with itself.
  void Tell(absl::FunctionRef<Effects(Core&)> tell);

  template <typename Look>
  auto Inspect(const Look& look) {
    const absl::MutexLock lock(mutex_);
    return look(std::as_const(core_));
  }

  // Waits until the journal has grown since `seen`, which it updates.
  void WaitForRecords(uint64_t& seen, absl::Duration timeout);
  bool WaitUntil(absl::FunctionRef<bool(const Core&)> condition,
                 absl::Duration timeout);

  // `line` must last until the worker is detached.
  absl::StatusOr<WorkerId> Attach(const v1::Hello& hello, WorkerLine& line);
  void Detach(WorkerId worker);

  void Report(MetricList& list);

  std::string PathOf(const std::string& checkpoint) const {
    return store_->PathOf(checkpoint);
  }
  // NotFound if the file is gone.
  absl::StatusOr<std::string> ReadCheckpoint(const std::string& file) const;
  // See Store::Snapshot.
  absl::StatusOr<std::filesystem::path> Snapshot();

 private:
  explicit Daemon(const CoreOptions& options);

  absl::Status Journal(absl::Span<const v1::JournalRecord> records) override;
  void Send(const Effects::Envelope& envelope) override;
  void HangUp(WorkerId worker) override;
  void Write(FileTask task) override;
  void Read(FileTask task) override;
  void Remove(const std::string& file) override;

  absl::Mutex mutex_;
  Core core_;
  Activity activity_;
  std::unique_ptr<Store> store_;
  std::map<WorkerId, WorkerLine*> lines_;
  WorkerId last_worker_ = 0;
  uint64_t appends_ = 0;
  // In the core's uptime, which stays zero until the coordinator has started.
  absl::Duration next_refill_;
  Mailbox<absl::AnyInvocable<void()>> disk_tasks_;
  std::thread disk_thread_;
};

}  // namespace lockstep::coordinator
