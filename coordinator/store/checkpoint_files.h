// The files in a state folder's checkpoints/: checkpoints, uploads, and the
// files that runs were submitted with. This is where a checkpoint is synced to
// disk.
//
// A file is always synced before a journal record names it, and removed only
// after a record has dropped it. A crash can thus leave a file too many, which
// Store::Sweep removes, but never one too few.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace lockstep::coordinator {

// Thread-safe, since no name is ever written twice.
class CheckpointFiles {
 public:
  explicit CheckpointFiles(std::filesystem::path folder)
      : folder_(std::move(folder)) {}

  std::string PathOf(const std::string& file) const { return folder_ / file; }

  // Writes a temporary file, syncs it, renames it and syncs the folder, so the
  // file appears whole or not at all.
  absl::Status WriteAndSync(const std::string& file,
                            std::string_view bytes) const;
  // Returns NotFound if the file is gone.
  absl::StatusOr<std::string> Read(const std::string& file) const;
  bool Exists(const std::string& file) const;
  // Ignores a failure, since the next start removes the file.
  void Remove(const std::string& file) const;

 private:
  const std::filesystem::path folder_;
};

}  // namespace lockstep::coordinator
