#include "common/files/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "absl/memory/memory.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_format.h"

namespace lockstep {
namespace {

constexpr std::string_view kCacheFolderPayload = "lockstep/cache_folder";

}  // namespace

absl::Status CacheFolderError(const std::string& folder, int error) {
  absl::Status status = absl::ResourceExhaustedError(absl::StrFormat(
      "cannot use the cache folder %s: %s; make room there, or name another "
      "with the worker's --cache-dir or $TMPDIR",
      folder, std::strerror(error)));
  status.SetPayload(kCacheFolderPayload, absl::Cord());
  return status;
}

bool IsCacheFolderError(const absl::Status& status) {
  return status.GetPayload(kCacheFolderPayload).has_value();
}

std::string DefaultScratchFolder() {
  const char* const chosen = std::getenv("TMPDIR");
  return chosen && *chosen != '\0' ? chosen : "/var/tmp";
}

absl::StatusOr<std::unique_ptr<ScratchFile>> ScratchFile::Create(
    const std::string& folder) {
  std::error_code shows_below;
  std::filesystem::create_directories(folder, shows_below);
  std::string path = folder + "/lockstep-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return CacheFolderError(folder, errno);
  unlink(path.c_str());
  return absl::WrapUnique(new ScratchFile(folder, descriptor));
}

ScratchFile::~ScratchFile() { close(descriptor_); }

absl::Status ScratchFile::Write(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t done =
        pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (done < 0) return CacheFolderError(folder_, errno);
    bytes.remove_prefix(done);
    offset += done;
  }
  return absl::OkStatus();
}

absl::Status ScratchFile::Read(int64_t offset, int64_t size,
                               void* bytes) const {
  for (int64_t done = 0; done < size;) {
    const ssize_t more = pread(descriptor_, static_cast<char*>(bytes) + done,
                               size - done, offset + done);
    if (more <= 0) return CacheFolderError(folder_, more < 0 ? errno : EIO);
    done += more;
  }
  return absl::OkStatus();
}

void ScratchFile::Discard(int64_t offset, int64_t size) const {
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
            size);
}

}  // namespace lockstep
