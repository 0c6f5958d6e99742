// `lockstep init-cluster`: creates a certificate authority for a cluster, and a
// folder of credentials for each role: coordinator, worker and client.
#include <sys/stat.h>

#include <filesystem>
#include <iostream>
#include <map>
#include <set>

#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "common/base/messages.h"
#include "common/files/durable_file.h"
#include "common/files/read_file.h"
#include "common/rpc/certificates.h"
#include "common/rpc/credentials.h"

namespace lockstep::client {
namespace {

namespace fs = std::filesystem;

struct InitClusterOptions {
  std::string folder;
  std::vector<std::string> hosts;
  bool renew = false;
};

// The contents of the files to write, by their paths within the folder.
using CredentialFiles = std::map<fs::path, std::string>;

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
                            CredentialFiles& files) {
  ABSL_ASSIGN_OR_RETURN(const Identity server,
                        NewServerIdentity(authority, hosts));
  files[role / "server.pem"] = server.certificate;
  files[role / "server.key"] = server.key;
  return absl::OkStatus();
}

// Adds the files that --renew leaves as they are. The coordinator gets every
// token, and each other role only those that it needs.
absl::Status AddAuthorityAndTokens(const Identity& authority,
                                   CredentialFiles& files) {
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

absl::Status InitCluster(const InitClusterOptions& options) {
  const fs::path folder = options.folder;
  std::error_code error;
  if (!options.renew && fs::exists(folder, error) &&
      !fs::is_empty(folder, error)) {
    return BadInput(
        "%s is not empty; name a new folder, or add --renew to replace only a "
        "cluster's certificates",
        folder.string());
  }
  ABSL_ASSIGN_OR_RETURN(const Identity authority,
                        options.renew ? ReadAuthority(folder) : NewAuthority());
  std::set<std::string> hosts = {"localhost", "127.0.0.1", "::1"};
  hosts.insert(options.hosts.begin(), options.hosts.end());
  CredentialFiles files;
  ABSL_RETURN_IF_ERROR(AddCertificate(authority, "coordinator",
                                      {hosts.begin(), hosts.end()}, files));
  ABSL_RETURN_IF_ERROR(
      AddCertificate(authority, "worker", {kWorkerHost}, files));
  if (!options.renew)
    ABSL_RETURN_IF_ERROR(AddAuthorityAndTokens(authority, files));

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
  if (options.renew) {
    std::cout << "Then restart the daemons, in any order. Clients need nothing "
                 "new.\n";
    return absl::OkStatus();
  }
  show("client", "for everyone who may submit and administer runs");
  show("ca.key", "keep off the cluster; only --renew needs it");
  return absl::OkStatus();
}

}  // namespace

void AddInitClusterCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "init-cluster", "Write the certificates and tokens that secure a cluster",
      InitCluster);
  command.add_option("DIR", options.folder, "The folder to create")->required();
  command
      .add_option("--host", options.hosts,
                  "A name or IP address by which others reach the coordinator")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->required();
  command.add_flag(
      "--renew", options.renew,
      "Replace the certificates in DIR, and keep its authority and tokens");
  AddExamples(command,
              {"lockstep init-cluster keys --host head --host 10.0.0.5"});
}

}  // namespace lockstep::client
