// Writes files that survive a crash or a power cut. Checkpoints, models and
// credentials are all synced here, in DurableFile::Commit().
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep {

// A file that appears whole or not at all. Until Commit() any older file at the
// path is untouched, and destroying it before then discards what was appended.
// Not thread-safe.
class OutputFile {
 public:
  virtual ~OutputFile() = default;

  virtual absl::Status Append(std::string_view bytes) = 0;
  virtual absl::Status Commit() = 0;
};

// An OutputFile on a local disk. It writes a temporary file in the same folder.
// Commit() syncs that, renames it into place and syncs the folder.
//
// It keeps the owner, the group and the permissions of a file that it replaces,
// and is private until then. A pipe or a device is written to directly.
class DurableFile final : public OutputFile {
 public:
  // InvalidArgument if `path` cannot be written.
  static absl::StatusOr<std::unique_ptr<DurableFile>> Create(
      const std::string& path);
  ~DurableFile() override;

  absl::Status Append(std::string_view bytes) override;
  absl::Status Commit() override;

 private:
  DurableFile(std::string path, std::string temporary, int descriptor);

  const std::string path_;
  std::string temporary_;  // Empty if there is nothing to rename.
  const int descriptor_;
};

// Writes and commits a DurableFile in one call.
absl::Status WriteDurably(const std::string& path, std::string_view bytes);

// Makes the names in a folder survive a power cut.
absl::Status SyncFolder(const std::string& path);

// The Internal error for a system call that has just failed to write `path` and
// set errno.
absl::Status FileWriteError(const std::string& path);

}  // namespace lockstep
