#include <sys/stat.h>

#include <filesystem>
#include <iostream>
#include <map>
#include <set>

#include "absl/status/status_macros.h"
#include "client/commands/commands.h"
#include "common/base/messages.h"
#include "common/os/files.h"
#include "common/rpc/certificates.h"
#include "common/rpc/credentials.h"

namespace lockstep::client {
namespace {

namespace fs = std::filesystem;
using Files = std::map<fs::path, std::string>;

absl::StatusOr<Identity> ReadAuthority(const fs::path& folder) {
  constexpr int64_t kMaxBytes = 1 << 20;
  Identity authority;
  ABSL_ASSIGN_OR_RETURN(authority.key, ReadFile(folder / "ca.key", kMaxBytes));
  ABSL_ASSIGN_OR_RETURN(authority.certificate,
                        ReadFile(folder / "coordinator/ca.pem", kMaxBytes));
  if (const auto expiry = ExpiryOf(authority); !expiry.ok()) {
    return BadInput("cannot use coordinator/ca.pem and ca.key in %s: %s",
                    folder.string(), expiry.status().message());
  }
  return authority;
}

absl::Status AddCertificate(const Identity& authority, const fs::path& role,
                            const std::vector<std::string>& hosts,
                            Files& files) {
  ABSL_ASSIGN_OR_RETURN(const Identity server,
                        NewServerIdentity(authority, hosts));
  files[role / "server.pem"] = server.certificate;
  files[role / "server.key"] = server.key;
  return absl::OkStatus();
}

absl::Status AddLastingFiles(const Identity& authority, Files& files) {
  files["ca.key"] = authority.key;
  for (const fs::path role : {"coordinator", "worker", "client"})
    files[role / "ca.pem"] = authority.certificate;
  for (const std::string kind : {"client", "worker", "metrics"}) {
    ABSL_ASSIGN_OR_RETURN(const std::string token, NewToken());
    for (const fs::path role :
         {"coordinator", kind == "client" ? "client" : "worker"})
      files[role / (kind + ".token")] = token + "\n";
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status InitCluster(const Arguments& arguments) {
  const fs::path folder = arguments.output;
  std::error_code error;
  if (!arguments.renew && fs::exists(folder, error) &&
      !fs::is_empty(folder, error)) {
    return BadInput(
        "%s is not empty; name a new folder, or add --renew to replace only a "
        "cluster's certificates",
        folder.string());
  }
  ABSL_ASSIGN_OR_RETURN(const Identity authority, arguments.renew
                                                      ? ReadAuthority(folder)
                                                      : NewAuthority());
  std::set<std::string> hosts = {"localhost", "127.0.0.1", "::1"};
  hosts.insert(arguments.hosts.begin(), arguments.hosts.end());
  Files files;
  ABSL_RETURN_IF_ERROR(AddCertificate(authority, "coordinator",
                                      {hosts.begin(), hosts.end()}, files));
  ABSL_RETURN_IF_ERROR(
      AddCertificate(authority, "worker", {kWorkerHost}, files));
  if (!arguments.renew) ABSL_RETURN_IF_ERROR(AddLastingFiles(authority, files));

  umask(077);
  for (const auto& [name, text] : files) {
    fs::create_directories((folder / name).parent_path(), error);
    ABSL_RETURN_IF_ERROR(WriteDurably(folder / name, text));
  }
  const auto show = [&](const char* name, std::string_view advice) {
    std::cout << absl::StrFormat("%-*s  %s\n",
                                 static_cast<int>(folder.string().size()) + 12,
                                 (folder / name).string(), advice);
  };
  show("coordinator", "copy to the coordinator, and pass as its --credentials");
  show("worker", "likewise for each worker");
  if (arguments.renew) {
    std::cout << "Then restart the daemons, in any order. Clients need nothing "
                 "new.\n";
    return absl::OkStatus();
  }
  show("client", "for everyone who may submit and administer runs");
  show("ca.key", "keep off the cluster; only --renew needs it");
  return absl::OkStatus();
}

}  // namespace lockstep::client
