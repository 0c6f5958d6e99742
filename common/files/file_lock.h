// Advisory locks between processes, through flock(2). The kernel releases one
// when its holder dies, so a lock also shows whether that process is alive.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace lockstep {

// A lock on a file, held until destruction or the end of the process. Taking
// one creates the file if need be, and fails with InvalidArgument if it cannot.
class FileLock {
 public:
  // Takes an exclusive lock. Without `wait`, it returns FailedPrecondition if
  // someone else holds the lock.
  static absl::StatusOr<std::unique_ptr<FileLock>> Take(const std::string& path,
                                                        bool wait);
  // Takes a shared lock, which any number may hold at once and which keeps
  // Take() out. Returns FailedPrecondition if someone holds it exclusively.
  static absl::StatusOr<std::unique_ptr<FileLock>> Share(
      const std::string& path);
  // Whether someone holds it exclusively. Creates no file.
  static bool IsTaken(const std::string& path);
  ~FileLock();

 private:
  explicit FileLock(int descriptor) : descriptor_(descriptor) {}
  static absl::StatusOr<std::unique_ptr<FileLock>> Open(const std::string& path,
                                                        int operation);

  const int descriptor_;
};

}  // namespace lockstep
