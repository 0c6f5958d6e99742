#include "common/rpc/certificates.h"

#include <arpa/inet.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/base/messages.h"
#include "openssl/pem.h"
#include "openssl/rand.h"
#include "openssl/x509v3.h"

namespace lockstep {
namespace {

template <auto Free>
struct Freeing {
  template <typename T>
  void operator()(T* object) const {
    Free(object);
  }
};
using Buffer = std::unique_ptr<BIO, Freeing<BIO_free>>;
using Certificate = std::unique_ptr<X509, Freeing<X509_free>>;
using Key = std::unique_ptr<EVP_PKEY, Freeing<EVP_PKEY_free>>;
using Extensions = std::vector<std::pair<const char*, std::string>>;

struct Parsed {
  Certificate certificate;
  Key key;
};

Buffer Reading(const std::string& text) {
  return Buffer(BIO_new_mem_buf(text.data(), text.size()));
}

Certificate ParseCertificate(const std::string& text) {
  return Certificate(
      PEM_read_bio_X509(Reading(text).get(), nullptr, nullptr, nullptr));
}

absl::StatusOr<Parsed> Parse(const Identity& identity) {
  // Without a password, OpenSSL would ask on the terminal.
  char password[] = "";
  Parsed parsed = {ParseCertificate(identity.certificate),
                   Key(PEM_read_bio_PrivateKey(Reading(identity.key).get(),
                                               nullptr, nullptr, password))};
  if (!parsed.certificate || !parsed.key) {
    return BadInput(
        "they must be a PEM certificate and a PEM key without a password");
  }
  if (X509_check_private_key(parsed.certificate.get(), parsed.key.get()) != 1)
    return BadInput("the key is not that of the certificate");
  return parsed;
}

template <typename Write>
std::string Written(const Write& write) {
  const Buffer buffer(BIO_new(BIO_s_mem()));
  std::string text(
      write(buffer.get()) == 1 ? BIO_ctrl_pending(buffer.get()) : 0, '\0');
  BIO_read(buffer.get(), text.data(), text.size());
  return text;
}

// Makes a new key and a certificate for it. Without an `issuer`, the
// certificate signs itself.
absl::StatusOr<Identity> Issue(const std::string& name, int days,
                               const Extensions& extensions,
                               const Parsed* issuer) {
  const Parsed made = {Certificate(X509_new()),
                       Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"))};
  X509* const own = made.certificate.get();
  const Parsed& signer = issuer ? *issuer : made;
  uint64_t serial = 0;
  bool sound =
      own && made.key &&
      RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) ==
          1 &&
      X509_set_version(own, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(own), serial | 1) == 1 &&
      // From yesterday, for machines whose clocks are behind.
      X509_time_adj_ex(X509_getm_notBefore(own), -1, 0, nullptr) &&
      X509_time_adj_ex(X509_getm_notAfter(own), days, 0, nullptr) &&
      X509_NAME_add_entry_by_txt(
          X509_get_subject_name(own), "CN", MBSTRING_ASC,
          reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1,
          0) == 1 &&
      X509_set_issuer_name(
          own, X509_get_subject_name(signer.certificate.get())) == 1 &&
      X509_set_pubkey(own, made.key.get()) == 1;
  X509V3_CTX context = {};
  X509V3_set_ctx(&context, signer.certificate.get(), own, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, Freeing<X509_EXTENSION_free>>
        extension(sound
                      ? X509V3_EXT_nconf(nullptr, &context, kind, value.c_str())
                      : nullptr);
    sound = extension && X509_add_ext(own, extension.get(), -1) == 1;
  }
  if (!sound || X509_sign(own, signer.key.get(), EVP_sha256()) <= 0)
    return absl::InternalError("OpenSSL could not make a certificate");
  return Identity{
      Written([&](BIO* out) { return PEM_write_bio_X509(out, own); }),
      Written([&](BIO* out) {
        return PEM_write_bio_PrivateKey(out, made.key.get(), nullptr, nullptr,
                                        0, nullptr, nullptr);
      })};
}

absl::StatusOr<std::string> AlternativeName(const std::string& host) {
  in6_addr ip = {};
  if (inet_pton(AF_INET, host.c_str(), &ip) == 1 ||
      inet_pton(AF_INET6, host.c_str(), &ip) == 1)
    return "IP:" + host;
  if (!host.empty() && host.size() < 254 &&
      std::ranges::all_of(host, [](char c) {
        return absl::ascii_isalnum(c) || absl::StrContains(".-_*", c);
      }))
    return "DNS:" + host;
  return BadInput(
      "%s is not a host's name or an IP address; give one without a port or a "
      "scheme",
      Quoted(host));
}

}  // namespace

absl::StatusOr<Identity> NewAuthority() {
  // Its name tells two clusters apart in a browser's list.
  ABSL_ASSIGN_OR_RETURN(const std::string random, NewToken());
  return Issue("lockstep cluster " + random.substr(0, 8), kAuthorityDays,
               {{"basicConstraints", "critical,CA:TRUE,pathlen:0"},
                {"keyUsage", "critical,keyCertSign"},
                {"subjectKeyIdentifier", "hash"}},
               nullptr);
}

absl::StatusOr<Identity> NewServerIdentity(
    const Identity& authority, const std::vector<std::string>& hosts,
    int days) {
  ABSL_ASSIGN_OR_RETURN(const Parsed issuer, Parse(authority));
  std::vector<std::string> names(hosts.size());
  for (size_t i = 0; i < hosts.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(names[i], AlternativeName(hosts[i]));
  }
  return Issue("lockstep server", days,
               {{"basicConstraints", "critical,CA:FALSE"},
                {"keyUsage", "critical,digitalSignature"},
                {"extendedKeyUsage", "serverAuth"},
                {"subjectKeyIdentifier", "hash"},
                {"authorityKeyIdentifier", "keyid"},
                {"subjectAltName", absl::StrJoin(names, ",")}},
               &issuer);
}

absl::StatusOr<absl::Time> ExpiryOf(const Identity& identity) {
  ABSL_ASSIGN_OR_RETURN(const Parsed parsed, Parse(identity));
  tm fields = {};
  ASN1_TIME_to_tm(X509_get0_notAfter(parsed.certificate.get()), &fields);
  const absl::Time expiry = absl::FromTM(fields, absl::UTCTimeZone());
  if (expiry > absl::Now()) return expiry;
  return BadInput(
      "the certificate expired on %s; make a new one with `lockstep "
      "init-cluster --renew`",
      absl::FormatTime("%F", expiry, absl::UTCTimeZone()));
}

bool IsCertificate(const std::string& text) {
  return ParseCertificate(text) != nullptr;
}

absl::StatusOr<std::string> NewToken() {
  std::string bytes(32, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()),
                 bytes.size()) != 1)
    return absl::InternalError("the system gives no random numbers");
  return absl::BytesToHexString(bytes);
}

}  // namespace lockstep
