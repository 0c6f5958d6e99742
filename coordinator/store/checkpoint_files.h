// The files in a state folder's checkpoints/: checkpoints, uploads, and the
// files that runs were submitted with. This is where a checkpoint is synced to
// disk.
//
// A file is always synced before a journal record names it, and removed only
// after a record has dropped it. A crash can thus leave a file too many, which
// Store::Sweep removes, but never one too few.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "common/files/durable_file.h"
#include "common/tensors/file_source.h"
#include "coordinator/state/effects.h"

namespace lockstep::coordinator {

// Thread-safe, since no name is ever written twice.
class CheckpointFiles {
 public:
  explicit CheckpointFiles(std::filesystem::path folder)
      : folder_(std::move(folder)) {}

  std::string PathOf(const std::string& file) const { return folder_ / file; }

  // Returns NotFound if the file is gone. The result stays readable if it goes.
  absl::StatusOr<FileSource> Open(const std::string& file) const;
  bool Exists(const std::string& file) const;
  // Ignores a failure, since the next start removes the file.
  void Remove(const std::string& file) const;

 private:
  const std::filesystem::path folder_;
};

// Writes files among those, each in one or more parts. Not thread-safe.
class FileWriter {
 public:
  // Appends to a temporary file. With the last part it syncs that, renames it
  // and syncs the folder, so the file appears whole or not at all. After a
  // failure, the file is discarded.
  absl::Status Write(const CheckpointFiles& files, const WriteTask& task);
  // Discards a file that has not had its last part.
  void Discard(const std::string& file) { open_.erase(file); }

 private:
  std::map<std::string, std::unique_ptr<DurableFile>> open_;
};

}  // namespace lockstep::coordinator
