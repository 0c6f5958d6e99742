#include "common/rpc/port_record.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/files/durable_file.h"
#include "common/files/private_folder.h"
#include "common/files/user_folder.h"
#include "common/os/polling.h"
#include "common/rpc/address.h"
#include "common/rpc/local_credentials.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

bool IsWildcard(const std::string& address) {
  return address.starts_with("0.0.0.0:") || address.starts_with("[::]:");
}

// Records are named by machine, because machines may share a home folder.
std::string MachineName() {
  std::array<char, 256> name = {};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// `localhost` may stand for either of its two addresses, so the three are one.
fs::path RecordFile(const fs::path& user_folder, const std::string& address) {
  std::string host = AddressHost(address);
  if (host == "127.0.0.1" || host == "[::1]") host = "localhost";
  if (IsWildcard(address)) host = "all";
  return user_folder / "ports" /
         absl::StrCat(MachineName(), "@", host, "@", AddressPort(address));
}

void RemoveRecords(const fs::path& user_folder, const std::string& address) {
  std::error_code ignored;
  fs::remove(RecordFile(user_folder, address), ignored);
  if (!IsWildcard(address)) return;
  for (const auto& entry :
       fs::directory_iterator(user_folder / "ports", ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(MachineName() + "@") &&
        name.ends_with(absl::StrCat("@", AddressPort(address))))
      fs::remove(entry.path(), ignored);
  }
}

fs::path OpenLockFile(const fs::path& user_folder, const std::string& address) {
  return RecordFile(user_folder, address) += ".open";
}

}  // namespace

absl::Status PortRecord::Write(const std::string& address,
                               const Credentials& local) {
  // If an --insecure coordinator holds the port, this start is about to fail.
  // A record would send that coordinator's callers to TLS.
  if (AddressPort(address) == 0 || IsDeclaredInsecure(address))
    return absl::OkStatus();
  const fs::path file = RecordFile(local.user_folder, address);
  MakePrivateFolder(file.parent_path()).IgnoreError();
  // A touch needs no room, so a coordinator can start again on a full disk.
  std::error_code absent;
  fs::last_write_time(file, fs::file_time_type::clock::now(), absent);
  return absent ? WriteDurably(file, "") : absl::OkStatus();
}

std::optional<PortRecord> PortRecord::Find(const std::string& address) {
  std::optional<PortRecord> newest;
  if (AddressPort(address) == 0 || !IsLocalAddress(address)) return newest;
  for (const fs::path& folder : UserFolders()) {
    const fs::path file = RecordFile(folder, address);
    std::error_code absent;
    const fs::file_time_type time = fs::last_write_time(file, absent);
    if (!absent && (!newest || time > newest->time)) newest = {file, time};
  }
  return newest;
}

absl::StatusOr<Credentials> PortRecord::LoadCredentials(Role role) const {
  return LoadLocalCredentials(file.parent_path().parent_path(), role);
}

std::unique_ptr<FileLock> DeclareInsecure(const std::string& address) {
  const bool on_loopback = IsLocalAddress(address) || IsWildcard(address);
  if (AddressPort(address) == 0 || !on_loopback) return nullptr;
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

bool IsDeclaredInsecure(const std::string& address) {
  const std::string wildcard = absl::StrCat("0.0.0.0:", AddressPort(address));
  return std::ranges::any_of(UserFolders(), [&](const fs::path& folder) {
    return FileLock::IsTaken(OpenLockFile(folder, address)) ||
           FileLock::IsTaken(OpenLockFile(folder, wildcard));
  });
}

}  // namespace lockstep
