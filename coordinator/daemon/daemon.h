// Connects the core to the real world: the state folder, the workers' streams
// and the clock. The gRPC services and the dashboard in server/ work through
// it.
//
// Three kinds of thread meet here. gRPC's threads bring messages and commands.
// The decision thread (shared_core.h) syncs the journal. The disk thread
// writes, syncs, reads and removes checkpoint files, so that a large file holds
// up neither sums nor decisions. A mirror has a thread of its own.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/os/mailbox.h"
#include "coordinator/daemon/metrics.h"
#include "coordinator/daemon/mirror_thread.h"
#include "coordinator/daemon/shared_core.h"
#include "coordinator/daemon/task_thread.h"
#include "coordinator/store/store.h"

namespace lockstep::coordinator {

// The sending side of one worker's stream.
struct WorkerStream {
  Mailbox<std::shared_ptr<const v1::CoordinatorMessage>> outbox;
  // Ends the stream at once, even if a write is blocked.
  std::function<void()> hang_up;
};

// Thread-safe, except for Tick().
class Daemon final : private Ports {
 public:
  // Replays the journal. See Store::Open for the errors. With a mirror, a
  // state folder that has no record first gets that mirror's runs.
  static absl::StatusOr<std::unique_ptr<Daemon>> Open(
      const std::string& state_folder, const std::string& mirror_uri,
      const CoreOptions& options);
  // No call may be under way. A decision that is still waiting is stored, but
  // starts no more work on files, just as after a crash.
  ~Daemon() override;

  SharedCore& core() { return core_; }
  // Null without a mirror.
  MirrorThread* mirror() { return mirror_.get(); }
  const CheckpointFiles& files() const { return store_->files(); }

  // Call it several times a second, from one thread. It waits behind the
  // journal, so a disk that hangs also stops the service manager's watchdog
  // from being fed.
  void Tick();

  // `stream` must last until the worker is detached.
  absl::StatusOr<WorkerId> Attach(const v1::Hello& hello, WorkerStream& stream);
  void Detach(WorkerId worker);

  void Report(MetricList& list);
  // See Store::Snapshot.
  absl::StatusOr<std::filesystem::path> Snapshot();

 private:
  explicit Daemon(const CoreOptions& options) : core_(options, *this) {}

  absl::Status RestoreFrom(Mirror& mirror);

  absl::Status Journal(absl::Span<const v1::JournalRecord> records) override;
  void Send(const Effects::Envelope& envelope) override;
  void HangUp(WorkerId worker) override;
  void Write(WriteTask task) override;
  void Read(ReadTask task) override;
  void Remove(const std::string& file) override;

  // These two belong to the decision thread, except for Store::files().
  std::unique_ptr<Store> store_;
  Metrics metrics_;
  // These two are guarded by the lock on the core.
  std::map<WorkerId, WorkerStream*> streams_;
  WorkerId last_worker_ = 0;
  // In the core's uptime, which stays zero until the coordinator has started.
  absl::Duration next_refill_;

  std::unique_ptr<MirrorThread> mirror_;
  FileWriter writer_;  // It belongs to the disk thread.
  TaskThread disk_;
  // Comes last, since its last decisions use all of the above.
  SharedCore core_;
};

}  // namespace lockstep::coordinator
