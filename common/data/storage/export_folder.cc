#include "common/data/storage/export_folder.h"

#include <algorithm>
#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/any_path.h"
#include "common/data/storage/file_tree.h"

namespace lockstep {
namespace {

constexpr int64_t kMaxDescriptionBytes = int64_t{256} << 20;

// The names in the folder, which it makes if it is missing on a disk.
absl::StatusOr<std::vector<std::string>> NamesIn(const std::string& folder) {
  std::error_code error;
  if (!HasScheme(folder)) std::filesystem::create_directories(folder, error);
  if (error) {
    return BadInput(
        "cannot use %s as a folder: %s; name a new folder in a place that you "
        "may write to",
        folder, error.message());
  }
  ABSL_ASSIGN_OR_RETURN(const auto entries, FileTree().Children(folder));
  std::vector<std::string> names(entries.size());
  std::ranges::transform(entries, names.begin(), &FileEntry::name);
  return names;
}

// Passes if all that the folder holds comes from an export. Without the last
// file, that is an interrupted export of the same model.
absl::Status CheckMayWrite(const std::string& folder,
                           const std::vector<FolderFile>& files,
                           absl::FunctionRef<bool(std::string_view)> is_own) {
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> names, NamesIn(folder));
  std::ranges::sort(names);
  const auto read = [&](const std::string& name, int64_t max_bytes) {
    return ReadAnywhere(absl::StrCat(folder, "/", name), max_bytes)
        .value_or("");
  };
  const bool is_export = std::ranges::count(names, files.back().name) > 0 &&
                         is_own(read(files.back().name, kMaxDescriptionBytes));
  for (const std::string& name : names) {
    const auto own = std::ranges::find(files, name, &FolderFile::name);
    if (own != files.end() &&
        (is_export || own->contents == read(name, std::ssize(own->contents))))
      continue;
    return BadInput(
        "%s holds %s, which is not from an export of lockstep's; name a new or "
        "empty folder",
        folder, Quoted(name));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteExportFolder(
    std::string folder, const std::vector<FolderFile>& files,
    absl::FunctionRef<bool(std::string_view)> is_own) {
  ABSL_RETURN_IF_ERROR(CheckLocation(folder));
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  ABSL_RETURN_IF_ERROR(CheckMayWrite(folder, files, is_own));
  for (const FolderFile& file : files) {
    ABSL_RETURN_IF_ERROR(
        WriteAnywhere(absl::StrCat(folder, "/", file.name), file.contents));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
