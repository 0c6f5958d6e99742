#include "common/files/durable_file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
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

// Gives `descriptor` the access control list of `path`, and returns whether
// that worked. If `path` has none, it removes any that the new file has
// inherited from its folder.
bool CopyAccessList(const std::string& path, int descriptor) {
  constexpr char kName[] = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(path.c_str(), kName, list.data(), list.size());
  if (size >= 0) return fsetxattr(descriptor, kName, list.data(), size, 0) == 0;
  return fremovexattr(descriptor, kName) == 0 || errno == ENODATA ||
         errno == ENOTSUP;
}

// Gives `descriptor` the owner, group and permissions of the file at `path`, if
// there is one. Where it cannot, it errs towards fewer rights.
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

absl::Status FileWriteError(const std::string& path) {
  return absl::InternalError(
      absl::StrFormat("cannot write %s: %s", path, std::strerror(errno)));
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
    if (written < 0) return FileWriteError(path_);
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
  // The contents must reach the disk before the rename does, and the rename is
  // durable only once the folder has been synced.
  if (!named || fsync(descriptor_) != 0 ||
      rename(temporary_.c_str(), path_.c_str()) != 0)
    return FileWriteError(path_);
  temporary_.clear();
  return SyncFolder(fs::path(path_).replace_filename("."));
}

absl::Status SyncFolder(const std::string& path) {
  const int folder = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return FileWriteError(path);
  const absl::Cleanup close_folder = [&] { close(folder); };
  return fsync(folder) == 0 ? absl::OkStatus() : FileWriteError(path);
}

absl::Status WriteDurably(const std::string& path, std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const auto file, DurableFile::Create(path));
  ABSL_RETURN_IF_ERROR(file->Append(bytes));
  return file->Commit();
}

}  // namespace lockstep
