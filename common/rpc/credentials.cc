#include "common/rpc/credentials.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/files/read_file.h"
#include "common/rpc/address.h"
#include "common/rpc/certificates.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxFileBytes = 1 << 20;
constexpr size_t kShortestToken = 16;

absl::StatusOr<std::string> Read(const fs::path& path, Role role) {
  absl::StatusOr<std::string> text = ReadFile(path, kMaxFileBytes);
  if (text.ok()) return text;
  return BadInput(
      "%s; --credentials takes what `lockstep init-cluster` wrote, or its "
      "folder `%s`",
      text.status().message(), RoleName(role));
}

absl::StatusOr<std::string> ReadToken(const fs::path& folder,
                                      const std::string& kind, Role role) {
  const std::string variable =
      absl::StrCat("LOCKSTEP_", absl::AsciiStrToUpper(kind), "_TOKEN");
  const char* const given = std::getenv(variable.c_str());
  const fs::path file = folder / (kind + ".token");
  std::error_code ignored;
  const bool from_file = !given || *given == '\0' || fs::exists(file, ignored);
  ABSL_ASSIGN_OR_RETURN(std::string token,
                        from_file ? Read(file, role) : std::string(given));
  absl::StripAsciiWhitespace(&token);
  if (token.size() < kShortestToken || token.size() > 1024 ||
      !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return BadInput("%s must hold one word of %d to 1,024 ASCII characters",
                    from_file ? file.string() : "$" + variable, kShortestToken);
  }
  return token;
}

absl::Status AddServerFiles(const fs::path& folder, Role role,
                            Credentials& own) {
  ABSL_ASSIGN_OR_RETURN(own.certificate, Read(folder / "server.pem", role));
  ABSL_ASSIGN_OR_RETURN(own.key, Read(folder / "server.key", role));
  const absl::StatusOr<absl::Time> expiry =
      ExpiryOf({own.certificate, own.key});
  if (!expiry.ok()) {
    return BadInput("cannot use server.pem and server.key in %s: %s",
                    folder.string(), expiry.status().message());
  }
  own.expiry = *expiry;
  ABSL_ASSIGN_OR_RETURN(own.worker_token, ReadToken(folder, "worker", role));
  ABSL_ASSIGN_OR_RETURN(own.metrics_token, ReadToken(folder, "metrics", role));
  if (own.client_token == own.worker_token ||
      own.client_token == own.metrics_token ||
      own.worker_token == own.metrics_token) {
    return BadInput("two tokens for %s are the same; each role needs its own",
                    folder.string());
  }
  return absl::OkStatus();
}

}  // namespace

std::string RoleName(Role role) {
  switch (role) {
    case Role::kCoordinator:
      return "coordinator";
    case Role::kWorker:
      return "worker";
    case Role::kClient:
      return "client";
  }
  LOG(FATAL) << "unknown role";
}

absl::StatusOr<Credentials> Credentials::Load(const std::string& folder,
                                              Role role) {
  Credentials own;
  if (folder.empty()) return own;
  fs::path path = fs::path(folder) / RoleName(role);
  if (std::error_code ignored; !fs::is_directory(path, ignored)) path = folder;
  ABSL_ASSIGN_OR_RETURN(own.authority, Read(path / "ca.pem", role));
  if (!IsCertificate(own.authority)) {
    return BadInput("%s is not a PEM certificate; copy it again",
                    (path / "ca.pem").string());
  }
  if (role != Role::kWorker) {
    ABSL_ASSIGN_OR_RETURN(own.client_token, ReadToken(path, "client", role));
  }
  if (role != Role::kClient)
    ABSL_RETURN_IF_ERROR(AddServerFiles(path, role, own));
  return own;
}

absl::Status CheckExposure(const std::string& address,
                           const Credentials& credentials, bool insecure) {
  ABSL_RETURN_IF_ERROR(CheckAddress(address));
  if (IsLocalAddress(address) || credentials.secured() || insecure)
    return absl::OkStatus();
  return BadInput(
      "%s is open to anyone who can reach this machine; give --credentials "
      "from `lockstep init-cluster`, or add --insecure if you trust the whole "
      "network",
      address);
}

}  // namespace lockstep
