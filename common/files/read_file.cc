#include "common/files/read_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"

namespace lockstep {

absl::Status ReadInPieces(
    const std::string& path,
    absl::FunctionRef<absl::Status(std::string_view)> take) {
  const auto error = [&] {
    return BadInput("cannot read %s: %s", path, std::strerror(errno));
  };
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return error();
  const absl::Cleanup close_file = [&] { close(descriptor); };
  std::string piece(1 << 18, '\0');
  while (const ssize_t size = read(descriptor, piece.data(), piece.size())) {
    if (size < 0) return error();
    ABSL_RETURN_IF_ERROR(take(std::string_view(piece).substr(0, size)));
  }
  return absl::OkStatus();
}

absl::Status TooLargeError(const std::string& path, int64_t max_bytes) {
  return BadInput(
      "%s is larger than the limit of %s bytes; is it the right file?", path,
      Grouped(max_bytes));
}

absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     int64_t max_bytes) {
  absl::Status too_large = TooLargeError(path, max_bytes);
  std::string bytes;
  std::error_code no_size;
  if (const auto size = std::filesystem::file_size(path, no_size); !no_size) {
    if (size > max_bytes) return too_large;
    bytes.reserve(size);
  }
  ABSL_RETURN_IF_ERROR(ReadInPieces(path, [&](std::string_view piece) {
    bytes += piece;
    return bytes.size() > max_bytes ? too_large : absl::OkStatus();
  }));
  return bytes;
}

}  // namespace lockstep
