#include "common/data/storage/s3_files.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/strip.h"
#include "arrow/buffer.h"
#include "arrow/io/interfaces.h"
#include "common/base/messages.h"
#include "common/data/s3/objects.h"

namespace lockstep {
namespace {

// An object can have 10,000 parts.
constexpr size_t kPartBytes = 16 << 20;

// These mark an error through Arrow's readers, which keep only its text.
constexpr std::string_view kOutageMark = "[S3 outage] ";
constexpr std::string_view kRefusalMark = "[S3 refusal] ";

absl::Status ForUser(const absl::Status& status) {
  return status.ok() || absl::IsAborted(status)
             ? status
             : absl::InvalidArgumentError(status.message());
}

class S3Input final : public arrow::io::RandomAccessFile {
 public:
  explicit S3Input(s3::Object object) : object_(std::move(object)) {}

  using RandomAccessFile::ReadAt;
  arrow::Result<int64_t> ReadAt(int64_t offset, int64_t size,
                                bool allow_short_read, void* out) override {
    if (!allow_short_read && Available(offset, size) < size)
      return arrow::Status::IOError("it is cut short");
    size = Available(offset, size);
    const absl::Status read = s3::Read(
        object_, offset, absl::MakeSpan(static_cast<char*>(out), size));
    if (read.ok()) return size;
    return arrow::Status::IOError(
        absl::IsAborted(read) ? kOutageMark : kRefusalMark, read.message());
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(
      int64_t offset, int64_t size, bool allow_short_read) override {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> bytes,
                          arrow::AllocateBuffer(Available(offset, size)));
    ARROW_RETURN_NOT_OK(
        ReadAt(offset, size, allow_short_read, bytes->mutable_data()));
    return bytes;
  }
  arrow::Result<int64_t> Read(int64_t size, void* out) override {
    ARROW_ASSIGN_OR_RAISE(size, ReadAt(position_, size, true, out));
    position_ += size;
    return size;
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    ARROW_ASSIGN_OR_RAISE(auto bytes, ReadAt(position_, size, true));
    position_ += bytes->size();
    return bytes;
  }
  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Result<int64_t> GetSize() override { return object_.bytes; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  int64_t Available(int64_t offset, int64_t size) const {
    return offset < 0
               ? 0
               : std::max<int64_t>(std::min(size, object_.bytes - offset), 0);
  }

  const s3::Object object_;
  int64_t position_ = 0;
};

class S3Output final : public OutputFile {
 public:
  explicit S3Output(const std::string& url) : url_(url), upload_(url) {}

  absl::Status Append(std::string_view bytes) override {
    // Some stores insist on parts of one size.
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
  // Under a policy for a prefix, a key that is not there is refused too.
  const bool denied = absl::IsPermissionDenied(named.status());
  if (!named.ok() && !denied && !absl::IsNotFound(named.status()))
    return ForUser(named.status());
  const auto below = s3::List(name + "/");
  if (below.ok() && !below->empty()) return AsFiles(*below);
  if (named.ok()) return AsFiles({*named});
  ABSL_RETURN_IF_ERROR(ForUser(below.status()));
  if (denied) {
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

absl::StatusOr<std::shared_ptr<arrow::io::RandomAccessFile>> OpenS3(
    const std::string& url) {
  absl::StatusOr<s3::Object> object = s3::Head(url);
  ABSL_RETURN_IF_ERROR(ForUser(object.status()));
  return std::make_shared<S3Input>(*std::move(object));
}

absl::StatusOr<std::unique_ptr<OutputFile>> CreateS3(const std::string& url) {
  if (url.ends_with('/') || std::ranges::count(url, '/') < 3)
    return BadInput("cannot write %s: it names no file", url);
  // The first request of a small object is its last, so these show a mistake
  // before any work is done. Listing need not be allowed, but it keeps a store
  // from making a misspelt bucket.
  const absl::Status listed = s3::List(url, 1).status();
  if (absl::IsAborted(listed) || absl::IsFailedPrecondition(listed))
    return ForUser(listed);
  // This takes just the permission that writing the object does.
  const absl::Status started = s3::MultipartUpload(url).Start();
  if (absl::IsPermissionDenied(started) || absl::IsFailedPrecondition(started))
    return ForUser(started);
  return std::make_unique<S3Output>(url);
}

absl::Status S3Error(const arrow::Status& status) {
  for (const auto& [mark, code] :
       {std::pair(kOutageMark, absl::StatusCode::kAborted),
        {kRefusalMark, absl::StatusCode::kInvalidArgument}}) {
    if (const size_t at = status.message().find(mark); at != std::string::npos)
      return {code, status.message().substr(at + mark.size())};
  }
  return absl::OkStatus();
}

void CloseS3() { s3::Close(); }

}  // namespace lockstep
