// Loads the certificates and tokens that secure a cluster, from the folder that
// `lockstep init-cluster` wrote. docs/security.md describes the files, and
// token_check.h checks the tokens of incoming calls.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace lockstep {

enum class Role { kCoordinator, kWorker, kClient };

// The role's name, which is also that of its folder.
std::string RoleName(Role role);

// Workers come and go at any address, so their certificate is for this name.
inline constexpr char kWorkerHost[] = "worker.lockstep.invalid";
// The name in the certificate of local credentials, at any loopback address.
inline constexpr char kLocalHost[] = "localhost";

// The certificates and tokens that one role needs. In a cluster without
// security they are all empty. No message may quote a key or a token.
struct Credentials {
  // These are PEM text. A client has only the authority's certificate.
  std::string authority;
  std::string certificate;
  std::string key;
  absl::Time expiry = absl::InfiniteFuture();

  std::string client_token;
  std::string worker_token;
  std::string metrics_token;

  // Set only in local credentials (local_credentials.h), to where they are.
  std::string user_folder;

  // `folder` is the role's own folder or its parent. An empty name gives empty
  // credentials. Returns InvalidArgument for a missing, damaged or expired
  // file.
  static absl::StatusOr<Credentials> Load(const std::string& folder, Role role);

  bool secured() const { return !authority.empty(); }
  bool local() const { return !user_folder.empty(); }
};

// Guards against listening in the open by mistake. Returns InvalidArgument if
// other machines can reach the address, and there are neither credentials nor
// --insecure.
absl::Status CheckExposure(const std::string& address,
                           const Credentials& credentials, bool insecure);

}  // namespace lockstep
