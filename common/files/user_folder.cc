#include "common/files/user_folder.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"
#include "common/files/private_folder.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

struct Candidate {
  fs::path folder;
  // If set, the folder is made only if this exists and is the user's own. Root
  // must not make a home folder, nor leave files in that of who ran sudo.
  fs::path home;
};

fs::path Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value ? value : "";
}

fs::path Home() {
  if (fs::path home = Variable("HOME"); !home.empty()) return home;
  std::array<char, 4096> texts = {};
  passwd entry = {};
  passwd* found = nullptr;
  getpwuid_r(geteuid(), &entry, texts.data(), texts.size(), &found);
  return found ? found->pw_dir : "";
}

// client/python/src/lockstep/_rpc/credentials.py looks in the same folders.
std::vector<Candidate> Candidates() {
  std::vector<Candidate> candidates;
  if (const fs::path state = Variable("XDG_STATE_HOME"); state.is_absolute()) {
    candidates.push_back({state / "lockstep"});
  } else if (const fs::path home = Home(); home.is_absolute()) {
    candidates.push_back({home / ".local/state/lockstep", home});
  }
  const fs::path temporary = Variable("TMPDIR");
  candidates.push_back({(temporary.is_absolute() ? temporary : "/tmp") /
                        absl::StrCat("lockstep-user-", geteuid())});
  return candidates;
}

bool IsOwn(const fs::path& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && status.st_uid == geteuid();
}

// Anyone can take a name in /tmp first, with a folder or a link.
bool IsPrivate(const fs::path& folder) {
  struct stat status = {};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & 077) == 0;
}

}  // namespace

absl::StatusOr<fs::path> MakeUserFolder() {
  std::vector<std::string> tried;
  for (const auto& [folder, home] : Candidates()) {
    if (home.empty() || IsOwn(home)) MakePrivateFolder(folder).IgnoreError();
    if (IsPrivate(folder) && access(folder.c_str(), W_OK) == 0) return folder;
    tried.push_back(folder);
  }
  return BadInput("cannot have %s as a folder that only you can enter",
                  absl::StrJoin(tried, " or "));
}

std::vector<fs::path> UserFolders() {
  std::vector<fs::path> folders;
  for (const Candidate& candidate : Candidates()) {
    if (IsPrivate(candidate.folder)) folders.push_back(candidate.folder);
  }
  return folders;
}

}  // namespace lockstep
