#include "common/data/s3.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "arrow/filesystem/s3fs.h"
#include "arrow/io/interfaces.h"
#include "common/job/locations.h"
#include "common/os/trust_store.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

using arrow::fs::S3FileSystem;

// Waits 0.1 s, 0.2 s and so on, about 13 s in all. The SDK's own strategies
// stop retrying when many calls fail, which is just when it matters.
class Patience final : public arrow::fs::S3RetryStrategy {
 public:
  bool ShouldRetry(const AWSErrorDetail& error, int64_t retries) override {
    // This is what any error becomes whose text is longer than the bytes asked
    // for.
    const bool unread = absl::StrContains(error.message, "response stream");
    // A store that never answers takes its timeout for each try.
    thread_local absl::Time first_failure;
    if (retries == 0) first_failure = absl::Now();
    return (error.should_retry || unread) && retries < 7 &&
           absl::Now() - first_failure < absl::Seconds(20);
  }
  int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail& /*error*/,
                                        int64_t retries) override {
    return 100 << retries;
  }
};

struct Buckets {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<S3FileSystem>> open;
};

Buckets& TheBuckets() {
  static auto& buckets = *new Buckets;
  return buckets;
}

std::string PathOf(std::string_view url) {
  return std::string(absl::StripSuffix(url.substr(kS3Prefix.size()), "/"));
}

arrow::Result<std::shared_ptr<S3FileSystem>> Connect(const std::string& url) {
  const std::string bucket = url.substr(0, url.find('/', kS3Prefix.size()));
  const std::lock_guard lock(TheBuckets().mutex);
  std::shared_ptr<S3FileSystem>& files = TheBuckets().open[bucket];
  if (files) return files;
  ARROW_RETURN_NOT_OK(arrow::fs::EnsureS3Initialized());
  ARROW_ASSIGN_OR_RAISE(auto options, arrow::fs::S3Options::FromUri(bucket));
  options.retry_strategy = std::make_shared<Patience>();
  options.request_timeout = 10;
  options.tls_ca_file_path = TrustStore("AWS_CA_BUNDLE");
  options.background_writes = false;
  options.allow_delayed_open = true;
  ARROW_ASSIGN_OR_RAISE(files, S3FileSystem::Make(options));
  return files;
}

absl::Status Explain(const std::string& url, const arrow::Status& status) {
  if (status.ok()) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(S3Error(url, status));
  return BadInput("cannot use %s: %s", url, Printable(status.message()));
}

template <typename T>
absl::StatusOr<T> Explain(const std::string& url, arrow::Result<T> result) {
  if (!result.ok()) return Explain(url, result.status());
  return *std::move(result);
}

class S3Output final : public OutputFile {
 public:
  S3Output(std::string url, std::shared_ptr<arrow::io::OutputStream> stream)
      : url_(std::move(url)), stream_(std::move(stream)) {}
  // Arrow would otherwise store what it has so far.
  ~S3Output() override { stream_->Abort().ok(); }

  absl::Status Append(std::string_view bytes) override {
    return Explain(url_, stream_->Write(bytes));
  }
  absl::Status Commit() override { return Explain(url_, stream_->Close()); }

 private:
  const std::string url_;
  const std::shared_ptr<arrow::io::OutputStream> stream_;
};

}  // namespace

absl::StatusOr<std::vector<v1::DataFile>> ListS3(const std::string& url) {
  ABSL_ASSIGN_OR_RETURN(const auto bucket, Explain(url, Connect(url)));
  ABSL_ASSIGN_OR_RETURN(const arrow::fs::FileInfo named,
                        Explain(url, bucket->GetFileInfo(PathOf(url))));
  std::vector<arrow::fs::FileInfo> found = {named};
  if (named.IsDirectory()) {
    arrow::fs::FileSelector below;
    below.base_dir = PathOf(url);
    below.recursive = true;
    ABSL_ASSIGN_OR_RETURN(found, Explain(url, bucket->GetFileInfo(below)));
  }
  std::vector<v1::DataFile> files;
  for (const arrow::fs::FileInfo& object : found) {
    if (!object.IsFile()) continue;
    v1::DataFile& file = files.emplace_back();
    file.set_path(absl::StrCat(kS3Prefix, object.path()));
    file.set_bytes(object.size());
    file.set_modified_unix_nanos(object.mtime().time_since_epoch().count());
  }
  return files;
}

absl::StatusOr<std::shared_ptr<arrow::io::RandomAccessFile>> OpenS3(
    const std::string& url) {
  ABSL_ASSIGN_OR_RETURN(const auto bucket, Explain(url, Connect(url)));
  return Explain(url, bucket->OpenInputFile(PathOf(url)));
}

absl::StatusOr<std::unique_ptr<OutputFile>> CreateS3(const std::string& url) {
  ABSL_ASSIGN_OR_RETURN(const auto bucket, Explain(url, Connect(url)));
  const std::string path = PathOf(url);
  // The first request of a small object is its last, so this one shows a wrong
  // bucket, endpoint or key before any work is done.
  ABSL_ASSIGN_OR_RETURN(
      const arrow::fs::FileInfo root,
      Explain(url, bucket->GetFileInfo(path.substr(0, path.find('/')))));
  if (!root.IsDirectory())
    return BadInput("cannot write %s: there is no such bucket", url);
  if (url.ends_with('/'))
    return BadInput("cannot write %s: it names no file", url);
  ABSL_ASSIGN_OR_RETURN(auto stream,
                        Explain(url, bucket->OpenOutputStream(path)));
  return std::make_unique<S3Output>(url, std::move(stream));
}

absl::Status S3Error(const std::string& url, const arrow::Status& status) {
  // Arrow keeps the SDK's error only as text.
  const std::string& message = status.message();
  if (!absl::StrContains(message, "AWS Error")) return absl::OkStatus();
  constexpr std::string_view kPassing[] = {
      "NETWORK_CONNECTION", "SERVICE_UNAVAILABLE", "INTERNAL_FAILURE",
      "SLOW_DOWN",          "THROTTLING",          "REQUEST_TIMEOUT",
      "HTTP status 5"};
  if (std::ranges::any_of(kPassing, [&](std::string_view name) {
        return absl::StrContains(message, name);
      })) {
    return absl::AbortedError(absl::StrFormat(
        "cannot reach %s: %s; check AWS_ENDPOINT_URL and the network", url,
        Printable(message)));
  }
  return BadInput(
      "S3 refuses %s: %s; check the path, and the keys and region in the "
      "environment (AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION)",
      url, Printable(message));
}

void CloseS3() {
  TheBuckets().open.clear();
  if (arrow::fs::IsS3Initialized()) arrow::fs::FinalizeS3().Warn();
}

}  // namespace lockstep
