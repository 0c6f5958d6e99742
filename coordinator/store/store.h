#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/os/files.h"
#include "coordinator/store/journal.h"
#include "coordinator/store/reserve.h"

namespace lockstep::coordinator {

// Keeps every other coordinator out of the folder, which it creates if need be.
absl::StatusOr<std::unique_ptr<FileLock>> LockStateFolder(
    const std::filesystem::path& folder);

// The coordinator's state folder, as docs/formats.md describes it. Only one
// process can have it open. Only PathOf is thread-safe.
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

  std::string PathOf(const std::string& checkpoint) const;

  // Removes what a crash left behind: every file of ours but the `checkpoints`.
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
  const Reserve reserve_;
  const std::unique_ptr<Journal> journal_;
  int snapshots_ = 0;
  // Checkpoints whose records failed. They stay until those are taken back.
  std::vector<std::string> doubtful_files_;
};

}  // namespace lockstep::coordinator
