#include "common/data/storage/s3_files.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "common/data/s3/objects.h"

namespace lockstep {
namespace {

// S3 allows 10,000 parts, so this allows objects of up to 156 GiB.
constexpr size_t kPartBytes = 16 << 20;

// Callers only need to tell an outage, which may pass, from a mistake.
absl::Status ForUser(const absl::Status& status) {
  return status.ok() || absl::IsAborted(status)
             ? status
             : absl::InvalidArgumentError(status.message());
}

// Sends a small object in one request, and a large one in parts.
class S3Output final : public OutputFile {
 public:
  explicit S3Output(const std::string& url) : url_(url), upload_(url) {}

  absl::Status Append(std::string_view bytes) override {
    // Some stores insist that all parts but the last have the same size.
    while (pending_.size() + bytes.size() > kPartBytes) {
      const size_t room = kPartBytes - pending_.size();
      pending_ += bytes.substr(0, room);
      bytes.remove_prefix(room);
      if (!upload_.started()) ABSL_RETURN_IF_ERROR(ForUser(upload_.Start()));
      ABSL_RETURN_IF_ERROR(ForUser(upload_.AddPart(pending_)));
      pending_.clear();
    }
    pending_ += bytes;
    return absl::OkStatus();
  }
  absl::Status Commit() override {
    if (!upload_.started()) return ForUser(s3::Put(url_, pending_));
    ABSL_RETURN_IF_ERROR(ForUser(upload_.AddPart(pending_)));
    return ForUser(upload_.Complete());
  }

 private:
  const std::string url_;
  s3::MultipartUpload upload_;
  std::string pending_;
};

std::vector<v1::DataFile> AsFiles(const std::vector<s3::Object>& objects) {
  std::vector<v1::DataFile> files;
  for (const s3::Object& object : objects) {
    if (object.url.ends_with('/')) continue;  // It stands for a folder.
    v1::DataFile& file = files.emplace_back();
    file.set_path(object.url);
    file.set_bytes(object.bytes);
    file.set_modified_unix_nanos(object.modified_unix_nanos);
  }
  return files;
}

}  // namespace

absl::StatusOr<std::vector<v1::DataFile>> ListS3(const std::string& url) {
  const std::string name(absl::StripSuffix(url, "/"));
  const absl::StatusOr<s3::Object> named = s3::Head(name);
  if (named.ok() && named->bytes > 0) return AsFiles({*named});
  // Under a policy that allows only a prefix, S3 also denies access to a key
  // that does not exist. So the name may still be that of a folder.
  const bool denied = absl::IsPermissionDenied(named.status());
  if (!named.ok() && !denied && !absl::IsNotFound(named.status()))
    return ForUser(named.status());
  const auto below = s3::List(name + "/");
  if (below.ok() && !below->empty()) return AsFiles(*below);
  if (named.ok()) return AsFiles({*named});
  ABSL_RETURN_IF_ERROR(ForUser(below.status()));
  if (denied) {
    // Only a listing can tell a forbidden object from an absent one.
    const auto first = s3::List(name, 1);
    if (!first.ok() || (!first->empty() && first->front().url == name))
      return ForUser(named.status());
  }
  return AsFiles({});
}

absl::StatusOr<std::vector<v1::DataFile>> PeekS3(const std::string& folder,
                                                 int64_t limit) {
  const auto below = s3::List(folder + "/", limit);
  if (absl::IsAborted(below.status())) return below.status();
  return AsFiles(below.value_or(std::vector<s3::Object>()));
}

absl::StatusOr<FileHandle> OpenS3(const std::string& url) {
  const absl::StatusOr<s3::Object> object = s3::Head(url);
  ABSL_RETURN_IF_ERROR(ForUser(object.status()));
  return MakeFileHandle(
      object->bytes,
      [object = *object](int64_t offset, absl::Span<char> bytes) {
        return ForUser(s3::Read(object, offset, bytes));
      });
}

absl::StatusOr<std::unique_ptr<OutputFile>> CreateS3(const std::string& url) {
  if (url.ends_with('/') || std::ranges::count(url, '/') < 3)
    return BadInput("cannot write %s: it names no file", url);
  // A small object takes a single request, at the very end. These two probes
  // show a mistake before any work is done. The listing may be denied without
  // harm: it is there because some stores would create a misspelt bucket.
  const absl::Status listed = s3::List(url, 1).status();
  if (absl::IsAborted(listed) || absl::IsFailedPrecondition(listed))
    return ForUser(listed);
  // Starting an upload needs the same permission as writing the object.
  const absl::Status started = s3::MultipartUpload(url).Start();
  if (absl::IsPermissionDenied(started) || absl::IsFailedPrecondition(started))
    return ForUser(started);
  return std::make_unique<S3Output>(url);
}

void CloseS3() { s3::Close(); }

}  // namespace lockstep
