#include "common/interop/huggingface/hub_download.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/files/read_file.h"
#include "openssl/evp.h"

namespace lockstep {
namespace {

constexpr size_t kGitHashDigits = 40;
constexpr size_t kSha256Digits = 64;

bool HasHash(const std::string& path, const EVP_MD* kind,
             std::string_view prefix, const std::string& hash) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(
      EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const auto add = [&](std::string_view bytes) {
    EVP_DigestUpdate(context.get(), bytes.data(), bytes.size());
    return absl::OkStatus();
  };
  std::string digest(EVP_MD_get_size(kind), '\0');
  return EVP_DigestInit(context.get(), kind) && add(prefix).ok() &&
         ReadInPieces(path, add).ok() &&
         EVP_DigestFinal(context.get(),
                         reinterpret_cast<unsigned char*>(digest.data()),
                         nullptr) &&
         absl::EqualsIgnoreCase(absl::BytesToHexString(digest), hash);
}

bool MatchesHubHash(const std::string& path, int64_t size,
                    const std::string& hash) {
  if (hash.size() == kSha256Digits)
    return HasHash(path, EVP_sha256(), "", hash);
  // Git hashes a header before the contents. Some mirrors give the plain SHA-1.
  return HasHash(path, EVP_sha1(), absl::StrCat("blob ", size) + '\0', hash) ||
         HasHash(path, EVP_sha1(), "", hash);
}

}  // namespace

bool IsHubHash(std::string_view etag) {
  return (etag.size() == kGitHashDigits || etag.size() == kSha256Digits) &&
         std::ranges::all_of(etag, absl::ascii_isxdigit);
}

absl::Status DownloadTo(const std::filesystem::path& partial,
                        WebRequest request, const std::string& hash) {
  const auto write_error = [&] {
    return absl::InternalError(absl::StrCat("cannot write ", partial.string(),
                                            ": ", std::strerror(errno)));
  };
  const int file = open(partial.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) return write_error();
  const absl::Cleanup close_file = [&] { close(file); };
  // Without a hash, what an earlier process left cannot be checked, so the
  // download starts over.
  int64_t size = hash.empty() ? 0 : lseek(file, 0, SEEK_END);
  request.take_body = [&](int64_t offset, std::string_view bytes) {
    for (size = offset; !bytes.empty();) {
      const ssize_t written = pwrite(file, bytes.data(), bytes.size(), size);
      if (written < 0) return write_error();
      size += written;
      bytes.remove_prefix(written);
    }
    return absl::OkStatus();
  };
  const auto attempt = [&]() -> absl::Status {
    request.from = size;
    ABSL_ASSIGN_OR_RETURN(const auto responses, SendWebRequest(request));
    // 416 says that no byte is left to send.
    const int code = responses.back().code;
    return code == 200 || code == 206 || (code == 416 && size > 0)
               ? absl::OkStatus()
               : absl::UnknownError(absl::StrCat("HTTP ", code));
  };
  // The bytes that were already there may be the damaged ones, so a mismatch
  // earns one more try from the start.
  for (int tries = 0; tries < 2; ++tries, size = 0) {
    ABSL_RETURN_IF_ERROR(WithRetries(attempt, [&] { return size; }));
    if (ftruncate(file, size) != 0 || fsync(file) != 0) return write_error();
    if (hash.empty() || MatchesHubHash(partial, size, hash))
      return absl::OkStatus();
  }
  unlink(partial.c_str());
  return absl::UnknownError(
      "it arrives damaged, since it does not match the hub's hash " + hash);
}

}  // namespace lockstep
