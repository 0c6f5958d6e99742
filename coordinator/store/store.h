// The coordinator's state folder, as docs/formats.md describes it: the journal
// (journal.h), the files that its records name (checkpoint_files.h), and some
// reserved room (reserve.h). Store opens them together and keeps them
// consistent.
#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/files/file_lock.h"
#include "coordinator/store/checkpoint_files.h"
#include "coordinator/store/journal.h"
#include "coordinator/store/reserve.h"

namespace lockstep::coordinator {

// Keeps every other coordinator out of the folder, which it creates if need be.
absl::StatusOr<std::unique_ptr<FileLock>> LockStateFolder(
    const std::filesystem::path& folder);

// Only one process can have a folder open. Only files() is thread-safe.
class Store {
 public:
  // Creates the folder if need be, and hands `replay` each run's records in
  // order. If the journal may have lost any, it returns DataLoss and leaves the
  // journal and the checkpoints as they are.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& folder,
                                                     Replay replay);

  // See Journal::Append. Records that stop or delete a run may use the reserve.
  absl::Status Append(absl::Span<const v1::JournalRecord> records);
  // Call it now and then, but not before the coordinator has started.
  void RefillReserve() const { reserve_.Refill(); }

  const CheckpointFiles& files() const { return files_; }

  // Files that come from a mirror wait here until the journal has their
  // records, so that a crash in between leaves a folder that can be opened.
  std::filesystem::path RestoredFolder() const {
    return folder_ / "checkpoints" / ".restored";
  }
  // Moves those among the checkpoints. Call Sweep() next.
  absl::Status AdoptRestoredFiles() const;

  // Removes what a crash left behind: old snapshots, and every file with a name
  // of ours that is not among `checkpoints`.
  void Sweep(const std::set<std::string>& checkpoints) const;

  // Makes a new state folder inside this one, mostly of hard links, and returns
  // its path. The caller removes it.
  absl::StatusOr<std::filesystem::path> Snapshot(
      const std::set<std::string>& checkpoints);

 private:
  Store(std::filesystem::path folder, std::unique_ptr<FileLock> lock,
        std::unique_ptr<Journal> journal);

  const std::filesystem::path folder_;
  const std::unique_ptr<FileLock> lock_;
  const CheckpointFiles files_;
  const Reserve reserve_;
  const std::unique_ptr<Journal> journal_;
  int snapshots_ = 0;
  // Checkpoints whose records failed. Those records may be on disk all the
  // same, so the files stay until a later write has deleted them.
  std::vector<std::string> doubtful_files_;
};

}  // namespace lockstep::coordinator
