#include "coordinator/store/reserve.h"

#include <fcntl.h>
#include <unistd.h>

namespace lockstep::coordinator {
namespace {

constexpr int64_t kReserveBytes = 1 << 20;
// For the journal's new files, the address and the logs.
constexpr int64_t kStartBytes = 256 << 10;
constexpr int64_t kStepBytes = 4 << 10;

}  // namespace

bool Reserve::Grow(int64_t bytes) const {
  const int file = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return false;
  int64_t size = lseek(file, 0, SEEK_END);
  if (size < bytes && posix_fallocate(file, size, bytes - size) == 0)
    size = bytes;
  while (size < bytes && posix_fallocate(file, size, kStepBytes) == 0)
    size += kStepBytes;
  close(file);
  return size >= bytes;
}

void Reserve::Refill() const { Grow(kReserveBytes); }

void Reserve::Release() const {
  std::error_code ignored;
  std::filesystem::remove(path_, ignored);
}

// Trying is the only way to learn of a quota.
bool Reserve::HasRoomBeside() const {
  if (!Grow(kReserveBytes + kStartBytes)) return false;
  std::error_code error;
  std::filesystem::resize_file(path_, kReserveBytes, error);
  return !error;
}

}  // namespace lockstep::coordinator
