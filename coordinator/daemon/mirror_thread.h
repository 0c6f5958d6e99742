// Keeps the mirror up to date in the background, so that no run ever waits for
// it. Trouble goes to the log, to the incidents of the runs, and to the
// metrics.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "common/web/metric_list.h"
#include "coordinator/daemon/shared_core.h"
#include "coordinator/mirror/mirror.h"

namespace lockstep::coordinator {

// Thread-safe. `core` must outlive it, or at least its Stop().
class MirrorThread {
 public:
  MirrorThread(Mirror mirror, SharedCore& core);
  ~MirrorThread() { Stop(); }

  // Takes records that have just been stored.
  void Note(absl::Span<const v1::JournalRecord> records);
  void Report(MetricList& list) const;

  // Has it copy what is left without delay. Returns OK once the mirror has it
  // all, an error once an attempt has failed or has gone to a subfolder, and
  // nothing after `timeout`.
  std::optional<absl::Status> Finish(absl::Duration timeout);
  // Waits for the attempt that is under way, and makes no more.
  void Stop();

 private:
  void MarkBehind(absl::Time now);
  // Returns the runs to look at, or nothing after Stop().
  std::optional<std::set<RunId>> WaitForWork();
  void Run();
  void Tell(const absl::Status& status);

  // These belong to the thread.
  Mirror mirror_;
  SharedCore& core_;
  std::string told_about_;
  std::set<RunId> told_;

  mutable absl::Mutex mutex_;  // Guards the rest.
  absl::CondVar changed_;
  std::set<RunId> runs_;
  // When the oldest change was made that the mirror lacks, and the oldest since
  // the last attempt began.
  std::optional<absl::Time> behind_since_;
  std::optional<absl::Time> waiting_since_;
  // When the next attempt is due, and the earliest that it may come.
  absl::Time due_ = absl::InfinitePast();
  absl::Time rested_ = absl::InfinitePast();
  // Where it copies to, if another has the mirror.
  std::string aside_;
  bool finishing_ = false;
  bool stopping_ = false;
  // The first failure since Finish() was called.
  absl::Status last_word_;

  std::thread thread_;
};

}  // namespace lockstep::coordinator
