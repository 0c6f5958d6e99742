#include "common/rpc/token_check.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "openssl/crypto.h"

namespace lockstep {

absl::Status AuthorizeCall(std::string_view method,
                           std::string_view authorization,
                           const Credentials& credentials) {
  const bool client = HeaderHasToken(authorization, credentials.client_token);
  const bool worker = HeaderHasToken(authorization, credentials.worker_token);
  if (!client && !worker) {
    return absl::UnauthenticatedError(
        "the token is missing or is not this cluster's; give its folder as "
        "--credentials");
  }
  // A service that is not listed here needs the client's token.
  const bool for_workers = method.starts_with("/lockstep.v1.Workers/") ||
                           method.starts_with("/lockstep.v1.Peers/");
  const bool for_both = method.starts_with("/grpc.health.") ||
                        method.starts_with("/grpc.reflection.");
  if (for_both || for_workers == worker) return absl::OkStatus();
  return absl::PermissionDeniedError(
      worker ? "a worker's token cannot administer; use the client's"
             : "a client's token cannot act as a worker; use the worker's");
}

bool HeaderHasToken(std::string_view header, std::string_view token) {
  const std::string_view scheme = header.substr(0, header.find(' '));
  std::string given(absl::StripAsciiWhitespace(header.substr(scheme.size())));
  if (std::string pair; absl::EqualsIgnoreCase(scheme, "Basic") &&
                        absl::Base64Unescape(given, &pair)) {
    given = pair.substr(pair.find(':') + 1);
  } else if (!absl::EqualsIgnoreCase(scheme, "Bearer")) {
    return false;
  }
  return IsSameSecret(given, token);
}

bool IsSameSecret(std::string_view given, std::string_view secret) {
  return !secret.empty() && given.size() == secret.size() &&
         CRYPTO_memcmp(given.data(), secret.data(), secret.size()) == 0;
}

}  // namespace lockstep
