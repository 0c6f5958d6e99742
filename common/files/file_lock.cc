#include "common/files/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"
#include "common/base/messages.h"
#include "common/files/durable_file.h"

namespace lockstep {

absl::StatusOr<std::unique_ptr<FileLock>> FileLock::Take(
    const std::string& path, bool wait) {
  return Open(path, LOCK_EX | (wait ? 0 : LOCK_NB));
}

absl::StatusOr<std::unique_ptr<FileLock>> FileLock::Share(
    const std::string& path) {
  return Open(path, LOCK_SH | LOCK_NB);
}

bool FileLock::IsTaken(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const absl::Cleanup close_file = [&] { close(descriptor); };
  return flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

absl::StatusOr<std::unique_ptr<FileLock>> FileLock::Open(
    const std::string& path, int operation) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor < 0)
    return BadInput("cannot write %s: %s", path, std::strerror(errno));
  auto lock = absl::WrapUnique(new FileLock(descriptor));
  if (flock(descriptor, operation) == 0) return lock;
  return errno == EWOULDBLOCK
             ? absl::FailedPreconditionError(path + " is locked")
             : FileWriteError(path);
}

FileLock::~FileLock() { close(descriptor_); }

}  // namespace lockstep
