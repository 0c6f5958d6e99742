// Folders that only this user can enter.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace lockstep {

// Makes a private folder, and any missing parents, unless it exists. An error's
// message is only the system's reason, so the caller must name the folder.
absl::Status MakePrivateFolder(const std::string& path);

// A new temporary folder, which is removed with its contents on destruction.
// Its path is short enough to hold a Unix socket.
class PrivateFolder {
 public:
  static absl::StatusOr<std::unique_ptr<PrivateFolder>> Create();
  ~PrivateFolder();

  const std::string& path() const { return path_; }

 private:
  explicit PrivateFolder(std::string path) : path_(std::move(path)) {}

  const std::string path_;
};

}  // namespace lockstep
