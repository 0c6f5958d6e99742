#include "common/rpc/local_credentials.h"

#include <map>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/base/random_id.h"
#include "common/files/durable_file.h"
#include "common/files/private_folder.h"
#include "common/files/user_folder.h"
#include "common/rpc/certificates.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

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

absl::StatusOr<fs::path> FolderWithCredentials() {
  ABSL_ASSIGN_OR_RETURN(fs::path folder, MakeUserFolder());
  if (std::error_code ignored; !fs::exists(folder / "credentials", ignored))
    ABSL_RETURN_IF_ERROR(Create(folder / "credentials"));
  return folder;
}

}  // namespace

absl::StatusOr<Credentials> LoadLocalCredentials(const fs::path& user_folder,
                                                 Role role) {
  const fs::path folder = user_folder / "credentials";
  absl::StatusOr<Credentials> loaded = Credentials::Load(folder, role);
  if (!loaded.ok()) {
    // The advice after the semicolon is about --credentials, so it is replaced.
    const std::string_view cause = loaded.status().message();
    return BadInput(
        "%s; delete %s and start the coordinator again, which makes it anew",
        cause.substr(0, cause.find("; ")), folder.string());
  }
  loaded->user_folder = user_folder;
  return loaded;
}

absl::StatusOr<Credentials> LocalCredentials(Role role) {
  const absl::StatusOr<fs::path> folder = FolderWithCredentials();
  if (folder.ok()) return LoadLocalCredentials(*folder, role);
  return BadInput(
      "there is no place for the token that keeps other users out: %s; set "
      "$XDG_STATE_HOME to a folder of your own, or give --credentials or "
      "--insecure",
      folder.status().message());
}

}  // namespace lockstep
