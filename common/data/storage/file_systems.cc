#include "common/data/storage/file_systems.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "arrow/filesystem/azurefs.h"
#include "arrow/filesystem/gcsfs.h"
#include "arrow/filesystem/hdfs.h"
#include "arrow/filesystem/localfs.h"
#include "arrow/util/io_util.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/file_handle.h"
#include "common/data/storage/s3_file_system.h"

namespace lockstep {
namespace {

using Connected = arrow::Result<std::shared_ptr<arrow::fs::FileSystem>>;

// Arrow's own class leaves broken links out of a listing, which would lose rows
// in silence, and takes a name such as sales:2026.csv for a URL.
class LocalDisk final : public arrow::fs::LocalFileSystem {
 public:
  using LocalFileSystem::GetFileInfo;
  arrow::Result<arrow::fs::FileInfo> GetFileInfo(
      const std::string& path) override {
    using arrow::fs::FileType;
    struct stat found = {};
    if (stat(path.c_str(), &found) != 0) {
      if (errno != ENOENT && errno != ENOTDIR)
        return arrow::Status::IOError(std::strerror(errno));
      const bool is_link = lstat(path.c_str(), &found) == 0;
      return arrow::fs::FileInfo(
          path, is_link ? FileType::Unknown : FileType::NotFound);
    }
    arrow::fs::FileInfo info(path, S_ISREG(found.st_mode) ? FileType::File
                                   : S_ISDIR(found.st_mode)
                                       ? FileType::Directory
                                       : FileType::Unknown);
    info.set_size(found.st_size);
    info.set_mtime(
        arrow::fs::TimePoint(std::chrono::seconds(found.st_mtim.tv_sec) +
                             std::chrono::nanoseconds(found.st_mtim.tv_nsec)));
    return info;
  }

  arrow::Result<arrow::fs::FileInfoVector> GetFileInfo(
      const arrow::fs::FileSelector& selector) override {
    if (selector.recursive) return LocalFileSystem::GetFileInfo(selector);
    const std::filesystem::path folder = selector.base_dir;
    arrow::fs::FileInfoVector infos;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(
             folder.empty() ? "." : folder, error);
         entry != std::filesystem::directory_iterator();
         entry.increment(error)) {
      const std::string path = folder / entry->path().filename();
      const arrow::fs::FileInfo absent(path, arrow::fs::FileType::NotFound);
      std::error_code broken;
      infos.push_back(entry->exists(broken) ? GetFileInfo(path).ValueOr(absent)
                                            : absent);
    }
    if (error && (!selector.allow_not_found ||
                  error != std::errc::no_such_file_or_directory))
      return arrow::Status::IOError(error.message());
    return infos;
  }
};

std::string Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value ? value : "";
}

Connected ConnectToGcs() {
  const std::string emulator = Variable("STORAGE_EMULATOR_HOST");
  auto options = emulator.empty() ? arrow::fs::GcsOptions::Defaults()
                                  : arrow::fs::GcsOptions::Anonymous();
  if (!emulator.empty()) {
    options.scheme = emulator.starts_with("https://") ? "https" : "http";
    options.endpoint_override =
        absl::StripPrefix(emulator, options.scheme + "://");
  }
  // The default of 15 minutes would look like a hang.
  options.retry_limit_seconds = 20;
  return arrow::fs::GcsFileSystem::Make(options);
}

Connected ConnectToAzure(std::string_view authority) {
  arrow::fs::AzureOptions options;
  authority.remove_prefix(authority.find('@') + 1);
  options.account_name = authority.substr(0, authority.find('.'));
  // A key or a signature must not be sent to another account.
  const bool is_named =
      Variable("AZURE_STORAGE_ACCOUNT_NAME") == options.account_name;
  const std::string key = Variable("AZURE_STORAGE_ACCOUNT_KEY");
  const std::string signature = Variable("AZURE_STORAGE_SAS_TOKEN");
  if (is_named && !key.empty()) {
    ARROW_RETURN_NOT_OK(options.ConfigureAccountKeyCredential(key));
  } else if (is_named && !signature.empty()) {
    ARROW_RETURN_NOT_OK(options.ConfigureSASCredential(signature));
  }
  return arrow::fs::AzureFileSystem::Make(options);
}

Connected ConnectToHdfs(std::string_view authority) {
  ARROW_ASSIGN_OR_RAISE(
      auto options, arrow::fs::HdfsOptions::FromUri(absl::StrCat(
                        "hdfs://", authority.empty() ? "default" : authority)));
  // Port 0 leaves it to Hadoop's settings, as a name service needs.
  if (!absl::StrContains(authority, ':')) options.connection_config.port = 0;
  auto system = arrow::fs::HadoopFileSystem::Make(options);
  if (system.ok()) return system;
  return system.status().WithMessage(
      system.status().message(),
      "; HDFS needs Java and Hadoop on this machine, with JAVA_HOME, "
      "HADOOP_HOME and CLASSPATH=$(hadoop classpath --glob) set");
}

Connected Connect(const StoreUrl& url) {
  switch (url.store) {
    case StoreKind::kS3:
      return NewS3FileSystem();
    case StoreKind::kGcs:
      return ConnectToGcs();
    case StoreKind::kAzure:
      return ConnectToAzure(url.authority);
    case StoreKind::kHdfs:
      return ConnectToHdfs(url.authority);
  }
  return arrow::Status::Invalid("unknown store");
}

}  // namespace

absl::StatusOr<StorePath> ResolvePath(const std::string& path) {
  ABSL_RETURN_IF_ERROR(CheckLocation(path));
  const std::optional<StoreUrl> url = ParseStoreUrl(path);
  if (!url) return StorePath{std::make_shared<LocalDisk>(), path};

  StorePath resolved = {
      .is_flat = url->store != StoreKind::kHdfs,
      .origin = path.substr(0, path.size() - url->path.size())};
  if (resolved.is_flat)
    resolved.path = url->authority.substr(0, url->authority.find('@'));
  resolved.root_length = resolved.path.size();
  resolved.path += url->path.empty() && !resolved.is_flat ? "/" : url->path;

  static auto& mutex = *new std::mutex;
  static auto& systems =
      *new std::map<std::string, std::shared_ptr<arrow::fs::FileSystem>>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<arrow::fs::FileSystem>& system = systems[resolved.origin];
  if (!system) {
    if (const arrow::Status made = Connect(*url).Value(&system); !made.ok())
      return StoreError("reach", path, made);
  }
  resolved.system = system;
  return resolved;
}

absl::Status StoreError(std::string_view verb, std::string_view path,
                        const arrow::Status& status) {
  if (status.ok()) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(FetchError(status));
  constexpr std::array kPassing = {EAGAIN,     ETIMEDOUT,    ECONNREFUSED,
                                   ECONNRESET, EHOSTUNREACH, ENETUNREACH};
  const bool passes =
      std::ranges::count(kPassing, arrow::internal::ErrnoFromStatus(status)) >
      0;
  return {
      passes ? absl::StatusCode::kAborted : absl::StatusCode::kInvalidArgument,
      absl::StrFormat("cannot %s %s: %s", passes ? "reach" : verb,
                      Printable(path), Printable(status.message()))};
}

}  // namespace lockstep
