#include "common/rpc/local_credentials.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/os/random_id.h"
#include "common/os/user_folder.h"
#include "common/os/waiting.h"
#include "common/rpc/certificates.h"
#include "common/rpc/transport.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// 0 for a Unix socket, and for any free port.
int PortOf(const std::string& address) {
  int port = 0;
  return !address.starts_with("unix:") &&
                 absl::SimpleAtoi(address.substr(address.rfind(':') + 1), &port)
             ? port
             : 0;
}

bool IsWildcard(const std::string& address) {
  return address.starts_with("0.0.0.0:") || address.starts_with("[::]:");
}

// Machines may share a home folder.
std::string MachineName() {
  std::array<char, 256> name = {};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// `localhost` may stand for either of its two addresses, so the three are one.
fs::path RecordFile(const fs::path& user_folder, const std::string& address) {
  std::string host = address.substr(0, address.rfind(':'));
  if (host == "127.0.0.1" || host == "[::1]") host = "localhost";
  if (IsWildcard(address)) host = "all";
  return user_folder / "ports" /
         absl::StrCat(MachineName(), "@", host, "@", PortOf(address));
}

void RemoveRecords(const fs::path& user_folder, const std::string& address) {
  std::error_code ignored;
  fs::remove(RecordFile(user_folder, address), ignored);
  if (!IsWildcard(address)) return;
  for (const auto& entry :
       fs::directory_iterator(user_folder / "ports", ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(MachineName() + "@") &&
        name.ends_with(absl::StrCat("@", PortOf(address))))
      fs::remove(entry.path(), ignored);
  }
}

fs::path OpenLockFile(const fs::path& user_folder, const std::string& address) {
  return RecordFile(user_folder, address) += ".open";
}

// One folder serves all roles. The authority's key is not kept, so the
// certificate lasts as long as the authority does.
absl::StatusOr<std::map<std::string, std::string>> NewFiles() {
  ABSL_ASSIGN_OR_RETURN(const Identity authority, NewAuthority());
  ABSL_ASSIGN_OR_RETURN(
      const Identity server,
      NewServerIdentity(authority,
                        {kLocalHost, "127.0.0.1", "::1", kWorkerHost},
                        kAuthorityDays));
  std::map<std::string, std::string> files = {
      {"ca.pem", authority.certificate},
      {"server.pem", server.certificate},
      {"server.key", server.key}};
  for (const std::string kind : {"client", "worker", "metrics"}) {
    ABSL_ASSIGN_OR_RETURN(const std::string token, NewToken());
    files[kind + ".token"] = token + "\n";
  }
  return files;
}

// The folder appears whole. Of daemons that start together, the first to rename
// its draft wins, and all use that one.
absl::Status Create(const fs::path& folder) {
  ABSL_ASSIGN_OR_RETURN(const auto files, NewFiles());
  const fs::path draft = absl::StrCat(folder.string(), "-", RandomId());
  std::error_code error;
  const absl::Cleanup remove_draft = [&] { fs::remove_all(draft, error); };
  MakePrivateFolder(draft).IgnoreError();  // A write says why it failed.
  for (const auto& [name, text] : files)
    ABSL_RETURN_IF_ERROR(WriteDurably(draft / name, text));
  fs::rename(draft, folder, error);
  if (!error || error == std::errc::directory_not_empty ||
      error == std::errc::file_exists)
    return absl::OkStatus();
  return BadInput("cannot write %s: %s", folder.string(), error.message());
}

absl::StatusOr<Credentials> LoadFrom(const fs::path& user_folder, Role role) {
  const fs::path folder = user_folder / "credentials";
  absl::StatusOr<Credentials> loaded = Credentials::Load(folder, role);
  if (!loaded.ok()) {
    const std::string_view cause = loaded.status().message();
    return BadInput(
        "%s; delete %s and start the coordinator again, which makes it anew",
        cause.substr(0, cause.find("; ")), folder.string());
  }
  loaded->user_folder = user_folder;
  return loaded;
}

absl::StatusOr<fs::path> FolderWithCredentials() {
  ABSL_ASSIGN_OR_RETURN(fs::path folder, MakeUserFolder());
  if (std::error_code ignored; !fs::exists(folder / "credentials", ignored))
    ABSL_RETURN_IF_ERROR(Create(folder / "credentials"));
  return folder;
}

}  // namespace

absl::StatusOr<Credentials> LocalCredentials(Role role) {
  const absl::StatusOr<fs::path> folder = FolderWithCredentials();
  if (folder.ok()) return LoadFrom(*folder, role);
  return BadInput(
      "there is no place for the token that keeps other users out: %s; set "
      "$XDG_STATE_HOME to a folder of your own, or give --credentials or "
      "--insecure",
      folder.status().message());
}

absl::Status PortRecord::Write(const std::string& address,
                               const Credentials& local) {
  // A start that is about to fail must not disown the port's holder.
  if (PortOf(address) == 0 || IsDeclaredOpen(address)) return absl::OkStatus();
  const fs::path file = RecordFile(local.user_folder, address);
  MakePrivateFolder(file.parent_path()).IgnoreError();
  // A touch needs no room, so a coordinator can start again on a full disk.
  std::error_code absent;
  fs::last_write_time(file, fs::file_time_type::clock::now(), absent);
  return absent ? WriteDurably(file, "") : absl::OkStatus();
}

std::optional<PortRecord> PortRecord::Find(const std::string& address) {
  std::optional<PortRecord> newest;
  if (PortOf(address) == 0 || !IsLocalAddress(address)) return newest;
  for (const fs::path& folder : UserFolders()) {
    const fs::path file = RecordFile(folder, address);
    std::error_code absent;
    const fs::file_time_type time = fs::last_write_time(file, absent);
    if (!absent && (!newest || time > newest->time)) newest = {file, time};
  }
  return newest;
}

absl::StatusOr<Credentials> PortRecord::LoadCredentials(Role role) const {
  return LoadFrom(file.parent_path().parent_path(), role);
}

std::unique_ptr<FileLock> DeclareOpen(const std::string& address) {
  const bool on_loopback = IsLocalAddress(address) || IsWildcard(address);
  if (PortOf(address) == 0 || !on_loopback) return nullptr;
  for (const fs::path& folder : UserFolders()) RemoveRecords(folder, address);
  const absl::StatusOr<fs::path> folder = MakeUserFolder();
  if (!folder.ok()) return nullptr;
  const fs::path file = OpenLockFile(*folder, address);
  MakePrivateFolder(file.parent_path()).IgnoreError();
  absl::StatusOr<std::unique_ptr<FileLock>> lock;
  // A worker that looks at the lock holds it for a moment.
  WaitUntil(absl::Seconds(1), [&] {
    lock = FileLock::Take(file, /*wait=*/false);
    return !absl::IsFailedPrecondition(lock.status());
  });
  return std::move(lock).value_or(nullptr);
}

bool IsDeclaredOpen(const std::string& address) {
  const std::string wildcard = absl::StrCat("0.0.0.0:", PortOf(address));
  return std::ranges::any_of(UserFolders(), [&](const fs::path& folder) {
    return FileLock::IsTaken(OpenLockFile(folder, address)) ||
           FileLock::IsTaken(OpenLockFile(folder, wildcard));
  });
}

}  // namespace lockstep
