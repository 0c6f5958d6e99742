#include "common/files/private_folder.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "common/files/durable_file.h"

namespace lockstep {

absl::Status MakePrivateFolder(const std::string& path) {
  std::filesystem::path folder = path;
  if (!folder.has_filename()) folder = folder.parent_path();
  std::error_code ignored;  // mkdir() then fails, with the reason.
  std::filesystem::create_directories(folder.parent_path(), ignored);
  if (mkdir(folder.c_str(), 0700) == 0) return absl::OkStatus();
  const int error = errno;
  if (std::filesystem::is_directory(folder, ignored)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      std::strerror(error == EEXIST ? ENOTDIR : error));
}

absl::StatusOr<std::unique_ptr<PrivateFolder>> PrivateFolder::Create() {
  // A socket's path holds 107 bytes.
  const char* const preferred = std::getenv("TMPDIR");
  const bool usable =
      preferred && *preferred == '/' && std::strlen(preferred) < 70;
  std::string path =
      absl::StrCat(usable ? preferred : "/tmp", "/lockstep-XXXXXX");
  if (mkdtemp(path.data()) == nullptr) return FileWriteError(path);
  return absl::WrapUnique(new PrivateFolder(path));
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace lockstep
