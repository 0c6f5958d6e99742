#include "common/rpc/state_folder.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "common/files/durable_file.h"
#include "common/files/private_folder.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// Whether a coordinator or a command keeps it in a state folder.
bool IsState(const fs::path& entry) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"journal", "checkpoints", "snapshots", "salvage", "logs", "receipt",
       "reserve", "lock", "turn", "host", "guests", "address", "dashboard",
       "mirror-claims", "mirror-address", ".gitignore"});
  const std::string name = entry.filename();
  return std::ranges::count(kNames, name) > 0 || name.starts_with(".lockstep-");
}

// Returns whether others had any right to it. A failure means that another user
// owns it, as with the root of a mounted volume, or that it has gone.
bool CloseToOthers(const fs::path& path) {
  constexpr fs::perms kOthers = fs::perms::group_all | fs::perms::others_all;
  std::error_code error;
  const fs::perms rights = fs::status(path, error).permissions();
  if (error || (rights & kOthers) == fs::perms::none) return false;
  fs::permissions(path, rights & ~kOthers, error);
  return true;
}

template <typename Iterator>
std::vector<fs::path> List(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (Iterator entry(folder, error); !error && entry != Iterator();
       entry.increment(error))
    paths.push_back(entry->path());
  return paths;
}

void CloseTreeToOthers(const fs::path& folder) {
  for (const fs::path& path : List<fs::recursive_directory_iterator>(folder)) {
    if (std::error_code ignored; !fs::is_symlink(path, ignored))
      CloseToOthers(path);
  }
}

}  // namespace

bool IsStoredName(const std::string& name) {
  const auto matches = [&](const char* pattern) {
    return fnmatch(pattern, name.c_str(), 0) == 0;
  };
  return matches("run-[1-9]*-step-*-????????????????.safetensors") ||
         matches("start-????????????????.safetensors") ||
         matches("ids-????????????????.safetensors") ||
         (matches("upload-?*") && !matches("upload-*[!0-9a-f]*"));
}

bool HoldsState(const std::string& state_folder) {
  const fs::path folder = state_folder;
  std::error_code ignored;
  return fs::is_directory(folder / "journal", ignored) ||
         (fs::is_directory(folder / "checkpoints", ignored) &&
          fs::is_regular_file(folder / "receipt", ignored)) ||
         std::ranges::any_of(
             List<fs::directory_iterator>(folder / "checkpoints"),
             [](const fs::path& file) {
               return IsStoredName(file.filename());
             });
}

absl::Status PrepareStateFolder(const std::string& state_folder) {
  const fs::path folder = state_folder;
  for (const char* part : {"checkpoints", "snapshots"}) {
    const auto files = List<fs::directory_iterator>(folder / part);
    if (!files.empty() && !HoldsState(state_folder)) {
      return CannotKeepState(
          state_folder,
          absl::StrFormat("it needs %s/ for itself, and %s is not lockstep's",
                          part, files.front().string()));
    }
  }
  if (const absl::Status made = MakePrivateFolder(folder); !made.ok())
    return CannotKeepState(state_folder, made.message());
  std::error_code ignored;
  const std::vector<fs::path> entries = List<fs::directory_iterator>(folder);
  const bool only_state =
      fs::canonical(folder, ignored).filename() == ".lockstep" ||
      (std::ranges::all_of(entries, IsState) &&
       !fs::equivalent(folder, ".", ignored));
  if (only_state && CloseToOthers(folder)) CloseTreeToOthers(folder);
  for (const fs::path& entry : entries) {
    if (IsState(entry) && entry.filename() != ".gitignore")
      CloseToOthers(entry);
  }
  if (only_state && !fs::exists(folder / ".gitignore", ignored)) {
    // On a full disk, `delete` must still work.
    WriteDurably(folder / ".gitignore", "# Made by lockstep.\n*\n")
        .IgnoreError();
    CloseToOthers(folder / ".gitignore");
  }
  return absl::OkStatus();
}

}  // namespace lockstep
