// Makes and inspects a cluster's X.509 certificates and its tokens, through
// OpenSSL. Certificates and keys are PEM text.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace lockstep {

// Some browsers refuse a server's certificate that lasts longer.
inline constexpr int kServerDays = 820;
inline constexpr int kAuthorityDays = 20 * 365;

// A certificate with its private key.
struct Identity {
  std::string certificate;
  std::string key;
};

// Makes a self-signed certificate authority.
absl::StatusOr<Identity> NewAuthority();
// Has `authority` issue a certificate for a server at any of these names or IP
// addresses.
absl::StatusOr<Identity> NewServerIdentity(
    const Identity& authority, const std::vector<std::string>& hosts,
    int days = kServerDays);

// When the certificate expires. Returns InvalidArgument if it already has, or
// if the key does not belong to it.
absl::StatusOr<absl::Time> ExpiryOf(const Identity& identity);
bool IsCertificate(const std::string& text);

// 256 random bits, as hexadecimal digits.
absl::StatusOr<std::string> NewToken();

}  // namespace lockstep
