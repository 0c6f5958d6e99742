#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/os/files.h"
#include "coordinator/effects.h"

namespace rocksdb {
class DB;
}

namespace lockstep::coordinator {

inline constexpr int kStateFormatVersion = 1;

// The coordinator's state folder, as docs/formats.md describes it. Only one
// process can have it open. Only PathOf is thread-safe.
class Store {
 public:
  using Replay = absl::FunctionRef<absl::Status(const v1::JournalRecord&)>;

  // Creates the folder if need be, and hands `replay` each run's records in
  // order.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& folder,
                                                     Replay replay);
  ~Store();

  // All or nothing, and synced before it returns. After a failure it works
  // again as soon as the disk does.
  absl::Status Append(absl::Span<const v1::JournalRecord> records);

  std::string PathOf(const std::string& checkpoint) const;

  // Removes what a crash left behind: every file but the `checkpoints`.
  void Sweep(const std::set<std::string>& checkpoints) const;

  // Makes a new state folder inside this one, mostly of hard links, and returns
  // its path. The caller removes it.
  absl::StatusOr<std::filesystem::path> Snapshot(
      const std::set<std::string>& checkpoints);

 private:
  explicit Store(std::filesystem::path folder);
  absl::Status Lock();
  void KeepReserve() const;
  void ReleaseReserve() const;
  absl::Status OpenJournal();
  absl::Status CheckFormat();
  absl::Status ReadRecords(Replay replay);

  const std::filesystem::path folder_;
  std::unique_ptr<FileLock> lock_;
  std::unique_ptr<rocksdb::DB> journal_;  // Null after a failed write.
  uint64_t next_sequence_ = 0;
  int snapshots_ = 0;
  // Of writes that reported a failure, and may be on disk all the same.
  std::vector<std::string> doubtful_keys_;
};

}  // namespace lockstep::coordinator
