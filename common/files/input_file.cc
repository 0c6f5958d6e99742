#include "common/files/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/files/truncation_guard.h"

namespace lockstep {
namespace {

absl::Status InputError(const std::string& path) {
  return absl::Status(
      errno == ENOENT ? absl::StatusCode::kNotFound
                      : absl::StatusCode::kInvalidArgument,
      absl::StrFormat("cannot read %s: %s", path, std::strerror(errno)));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const InputFile>> InputFile::Open(
    const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return InputError(path);
  std::shared_ptr<InputFile> file(new InputFile(path, descriptor));
  if (fstat(descriptor, &file->opened_) != 0) return InputError(path);
  return file;
}

InputFile::~InputFile() { close(descriptor_); }

absl::StatusOr<std::string> InputFile::Read(int64_t offset,
                                            int64_t size) const {
  std::string bytes(size, '\0');
  for (int64_t done = 0; done < size;) {
    const ssize_t count =
        pread(descriptor_, &bytes[done], size - done, offset + done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return InputError(path_);
    if (count == 0) return BadInput("cannot read %s: it is cut short", path_);
    done += count;
  }
  return bytes;
}

absl::StatusOr<SharedBytes> InputFile::Map() const {
  ABSL_ASSIGN_OR_RETURN(const SharedBytes bytes,
                        MapFile(descriptor_, size(), path_));
  // The guard goes first, while the addresses are still this file's.
  struct Guarded {
    SharedBytes bytes;
    std::shared_ptr<const void> guard;
  };
  return SharedBytes(
      bytes.span(),
      std::make_shared<Guarded>(bytes, GuardAgainstTruncation(ViewOf(bytes))));
}

bool InputFile::HasChanged() const {
  struct stat now = {};
  return fstat(descriptor_, &now) != 0 || now.st_size != opened_.st_size ||
         now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec;
}

absl::StatusOr<SharedBytes> MapFile(int descriptor, int64_t size,
                                    const std::string& path) {
  if (size == 0) return SharedBytes();
  void* const data = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) return InputError(path);
  return SharedBytes(
      {static_cast<const char*>(data), static_cast<size_t>(size)},
      {data, [size](void* mapped) { munmap(mapped, size); }});
}

}  // namespace lockstep
