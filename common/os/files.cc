#include "common/os/files.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <random>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

absl::Status WriteError(const std::string& path) {
  return absl::InternalError(
      absl::StrFormat("cannot write %s: %s", path, std::strerror(errno)));
}

// Returns whether `descriptor` now has the access list of `path`, or like it
// none. A new file may have inherited one from its folder.
bool CopyAccessList(const std::string& path, int descriptor) {
  constexpr char kName[] = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(path.c_str(), kName, list.data(), list.size());
  if (size >= 0) return fsetxattr(descriptor, kName, list.data(), size, 0) == 0;
  return fremovexattr(descriptor, kName) == 0 || errno == ENODATA ||
         errno == ENOTSUP;
}

// Opens `descriptor` to those who may use the file at `path`, if there is one,
// and to nobody else.
void CopyPermissions(const std::string& path, int descriptor) {
  struct stat old = {};
  if (stat(path.c_str(), &old) != 0) return;
  // Only root may give a file away, and only a member may give it to a group.
  const bool same_group = fchown(descriptor, old.st_uid, old.st_gid) == 0 ||
                          fchown(descriptor, geteuid(), old.st_gid) == 0;
  mode_t mode = old.st_mode & 0777;
  // The group's bits would now be for other people, who get what anyone does.
  if (!same_group || !CopyAccessList(path, descriptor))
    mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
  // This fails on file systems that have no permissions.
  fchmod(descriptor, mode);
}

}  // namespace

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
  if (const auto size = fs::file_size(path, no_size); !no_size) {
    if (size > max_bytes) return too_large;
    bytes.reserve(size);
  }
  ABSL_RETURN_IF_ERROR(ReadInPieces(path, [&](std::string_view piece) {
    bytes += piece;
    return bytes.size() > max_bytes ? too_large : absl::OkStatus();
  }));
  return bytes;
}

absl::StatusOr<std::unique_ptr<DurableFile>> DurableFile::Create(
    const std::string& path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  std::string target = path;
  std::string temporary;
  int descriptor = -1;
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (access(path.c_str(), W_OK) == 0 || errno == ENOENT) {
    // Write through a symbolic link, rather than replace it.
    if (fs::exists(status)) target = fs::canonical(path, ignored);
    temporary = fs::path(target).replace_filename(
        absl::StrCat(".lockstep-", absl::Hex(std::random_device()()), ".part"));
    const mode_t mode = fs::exists(status) ? 0600 : 0666;
    // A file without a name leaves nothing behind if the process is killed. Not
    // every file system has them.
    descriptor = open(fs::path(target).replace_filename(".").c_str(),
                      O_WRONLY | O_CLOEXEC | O_TMPFILE, mode);
    if (descriptor < 0) {
      descriptor = open(temporary.c_str(),
                        O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, mode);
    }
  }
  if (descriptor < 0) {
    return BadInput("cannot write %s: %s", path, std::strerror(errno));
  }
  return absl::WrapUnique(new DurableFile(target, temporary, descriptor));
}

DurableFile::DurableFile(std::string path, std::string temporary,
                         int descriptor)
    : path_(std::move(path)),
      temporary_(std::move(temporary)),
      descriptor_(descriptor) {}

DurableFile::~DurableFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

absl::Status DurableFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) return WriteError(path_);
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status DurableFile::Commit() {
  if (temporary_.empty()) return absl::OkStatus();
  CopyPermissions(path_, descriptor_);
  const std::string unnamed = absl::StrCat("/proc/self/fd/", descriptor_);
  const bool named = access(temporary_.c_str(), F_OK) == 0 ||
                     linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD,
                            temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0;
  if (!named || fsync(descriptor_) != 0 ||
      rename(temporary_.c_str(), path_.c_str()) != 0)
    return WriteError(path_);
  temporary_.clear();
  return SyncFolder(fs::path(path_).replace_filename("."));
}

absl::Status MakePrivateFolder(const std::string& path) {
  fs::path folder = path;
  if (!folder.has_filename()) folder = folder.parent_path();
  std::error_code shows_below;
  fs::create_directories(folder.parent_path(), shows_below);
  if (mkdir(folder.c_str(), 0700) == 0) return absl::OkStatus();
  const int error = errno;
  if (fs::is_directory(folder, shows_below)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      std::strerror(error == EEXIST ? ENOTDIR : error));
}

absl::Status SyncFolder(const std::string& path) {
  const int folder = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return WriteError(path);
  const absl::Cleanup close_folder = [&] { close(folder); };
  return fsync(folder) == 0 ? absl::OkStatus() : WriteError(path);
}

absl::Status WriteDurably(const std::string& path, std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const auto file, DurableFile::Create(path));
  ABSL_RETURN_IF_ERROR(file->Append(bytes));
  return file->Commit();
}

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
             : WriteError(path);
}

FileLock::~FileLock() { close(descriptor_); }

absl::StatusOr<std::unique_ptr<PrivateFolder>> PrivateFolder::Create() {
  // A socket's path holds 107 bytes.
  const char* const preferred = std::getenv("TMPDIR");
  const bool usable =
      preferred && *preferred == '/' && std::strlen(preferred) < 70;
  std::string path =
      absl::StrCat(usable ? preferred : "/tmp", "/lockstep-XXXXXX");
  if (mkdtemp(path.data()) == nullptr) return WriteError(path);
  return absl::WrapUnique(new PrivateFolder(path));
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace lockstep
