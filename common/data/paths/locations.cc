#include "common/data/paths/locations.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

bool IsWord(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(punctuation, c);
  });
}

bool HasGoodAuthority(const StoreUrl& url) {
  switch (url.store) {
    case StoreKind::kS3:
    case StoreKind::kGcs:
      return IsWord(url.authority, ".-_");
    case StoreKind::kHdfs:
      return url.authority.empty() ? !url.path.empty()
                                   : IsWord(url.authority, ".-_:");
    case StoreKind::kAzure: {
      // A worker sends its token to this host, so it must be Azure's own.
      std::pair<std::string_view, std::string_view> parts =
          absl::StrSplit(url.authority, absl::MaxSplits('@', 1));
      return absl::ConsumeSuffix(&parts.second, ".dfs.core.windows.net") &&
             IsWord(parts.first, "-$") && IsWord(parts.second, "");
    }
  }
  return false;
}

std::string_view FormOf(StoreKind store) {
  switch (store) {
    case StoreKind::kS3:
      return "s3://BUCKET/KEY; keys and the endpoint belong in the environment "
             "(AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_ENDPOINT_URL)";
    case StoreKind::kGcs:
      return "gs://BUCKET/KEY; credentials belong in the environment "
             "(GOOGLE_APPLICATION_CREDENTIALS)";
    case StoreKind::kAzure:
      return "abfs://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH; credentials "
             "belong in the environment (AZURE_STORAGE_ACCOUNT_KEY)";
    case StoreKind::kHdfs:
      return "hdfs://HOST:PORT/PATH, or as hdfs:///PATH for the default file "
             "system";
  }
  LOG(FATAL) << "unknown store " << static_cast<int>(store);
}

}  // namespace

std::optional<StoreUrl> ParseStoreUrl(std::string_view path) {
  for (const auto& [scheme, store] : {std::pair("s3://", StoreKind::kS3),
                                      {"gs://", StoreKind::kGcs},
                                      {"abfs://", StoreKind::kAzure},
                                      {"abfss://", StoreKind::kAzure},
                                      {"hdfs://", StoreKind::kHdfs}}) {
    if (!absl::ConsumePrefix(&path, scheme)) continue;
    const std::string_view authority = path.substr(0, path.find('/'));
    return StoreUrl{store, authority, path.substr(authority.size())};
  }
  return std::nullopt;
}

bool HasScheme(std::string_view path) {
  const size_t colon = path.find(":/");
  return colon != std::string_view::npos && colon > 1 &&
         IsWord(path.substr(0, colon), "");
}

absl::Status CheckLocation(std::string_view path) {
  if (!HasScheme(path)) return absl::OkStatus();
  // No message here quotes the path, which may hold a secret.
  const std::optional<StoreUrl> url = ParseStoreUrl(path);
  if (!url) {
    const std::string_view scheme = path.substr(0, path.find(':'));
    if (absl::StartsWithIgnoreCase(scheme, "s3"))
      return BadInput("start the path with s3:// in place of %s:", scheme);
    return BadInput(
        "lockstep reads local paths, s3://, gs://, abfs:// and hdfs://, not "
        "%s:; give the path where the files are mounted%s",
        scheme, scheme == "dbfs" ? ", such as /dbfs/data for dbfs:/data" : "");
  }
  const size_t query = path.find('?');
  const bool has_settings = query != std::string_view::npos &&
                            path.find('/', query) >= path.find('=', query) &&
                            absl::StrContains(path.substr(query), '=');
  if (!has_settings && HasGoodAuthority(*url)) return absl::OkStatus();
  return BadInput("write the path as %s", FormOf(url->store));
}

std::string JoinedPath(std::string_view folder, std::string_view name) {
  return absl::StrCat(folder,
                      folder.empty() || folder.ends_with('/') ? "" : "/", name);
}

std::string PathBelow(std::string_view folder, std::string_view path) {
  path.remove_prefix(std::min(folder.find_last_not_of('/') + 1, path.size()));
  path.remove_prefix(std::min(path.find_first_not_of('/'), path.size()));
  return std::string(path);
}

std::string AbsolutePath(const std::string& path) {
  if (HasScheme(path) || path.starts_with('/')) return path;
  std::error_code gone;
  return JoinedPath(std::filesystem::current_path(gone).string(), path);
}

}  // namespace lockstep
