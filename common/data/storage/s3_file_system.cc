#include "common/data/storage/s3_file_system.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "arrow/filesystem/filesystem.h"
#include "arrow/io/interfaces.h"
#include "arrow/util/future.h"
#include "common/data/s3/objects.h"
#include "common/data/storage/file_handle.h"

namespace lockstep {
namespace {

using arrow::fs::FileInfo;
using arrow::fs::FileInfoVector;
using arrow::fs::FileSelector;
using arrow::fs::FileType;

constexpr std::string_view kScheme = "s3://";
constexpr int64_t kPageObjects = 1000;
// S3 allows 10,000 parts, so this allows objects of up to 156 GiB.
constexpr size_t kPartBytes = 16 << 20;

std::string S3Url(const std::string& path) {
  return std::string(kScheme) + path;
}

// Callers only need to tell an outage, which may pass, from a mistake.
absl::Status ForUser(const absl::Status& status) {
  return status.ok() || absl::IsAborted(status)
             ? status
             : absl::InvalidArgumentError(status.message());
}

arrow::Status ForArrow(const absl::Status& status) {
  return ToArrowStatus(ForUser(status));
}

// A key that ends in a slash stands for a folder.
FileInfo InfoOf(const s3::Object& object) {
  FileInfo info(object.url.substr(kScheme.size()), object.url.ends_with('/')
                                                       ? FileType::Directory
                                                       : FileType::File);
  info.set_size(object.bytes);
  info.set_mtime(arrow::fs::TimePoint(
      std::chrono::nanoseconds(object.modified_unix_nanos)));
  return info;
}

arrow::Result<FileInfoVector> InfosOf(
    const absl::StatusOr<std::vector<s3::Object>>& objects) {
  ARROW_RETURN_NOT_OK(ForArrow(objects.status()));
  FileInfoVector infos;
  for (const s3::Object& object : *objects) infos.push_back(InfoOf(object));
  return infos;
}

absl::StatusOr<FileInfo> DescribeKey(const std::string& path) {
  const std::string url = S3Url(path);
  const absl::StatusOr<s3::Object> named = s3::Head(url);
  if (named.ok() && named->bytes > 0) return InfoOf(*named);
  // Under a policy that allows only a prefix, S3 also denies access to a key
  // that does not exist. So the name may still be that of a folder.
  const bool denied = absl::IsPermissionDenied(named.status());
  if (!named.ok() && !denied && !absl::IsNotFound(named.status()))
    return named.status();
  const auto below = s3::List(url + "/", 1);
  if (below.ok() && !below->empty()) return FileInfo(path, FileType::Directory);
  if (named.ok()) return InfoOf(*named);
  ABSL_RETURN_IF_ERROR(below.status());
  if (denied) {
    // Only a listing can tell a forbidden object from an absent one.
    const auto first = s3::List(url, 1);
    if (!first.ok() || (!first->empty() && first->front().url == url))
      return named.status();
  }
  return FileInfo(path, FileType::NotFound);
}

// A small object takes a single request, at the very end. These two probes show
// a mistake before any work is done.
absl::Status CheckWritable(const std::string& url) {
  // The listing may be denied without harm: it is there because some stores
  // would create a misspelt bucket.
  absl::Status listed = s3::List(url, 1).status();
  if (absl::IsAborted(listed) || absl::IsFailedPrecondition(listed))
    return listed;
  // Starting an upload needs the same permission as writing the object.
  absl::Status started = s3::MultipartUpload(url).Start();
  if (absl::IsPermissionDenied(started) || absl::IsFailedPrecondition(started))
    return started;
  return absl::OkStatus();
}

// Sends a small object in one request, and a large one in parts.
class S3Output final : public arrow::io::OutputStream {
 public:
  explicit S3Output(const std::string& url) : url_(url), upload_(url) {}

  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size) override {
    std::string_view bytes(static_cast<const char*>(data), size);
    position_ += size;
    // Some stores insist that all parts but the last have the same size.
    while (pending_.size() + bytes.size() > kPartBytes) {
      const size_t room = kPartBytes - pending_.size();
      pending_ += bytes.substr(0, room);
      bytes.remove_prefix(room);
      if (!upload_.started()) ARROW_RETURN_NOT_OK(ForArrow(upload_.Start()));
      ARROW_RETURN_NOT_OK(ForArrow(upload_.AddPart(pending_)));
      pending_.clear();
    }
    pending_ += bytes;
    return arrow::Status::OK();
  }
  arrow::Status Close() override {
    if (std::exchange(closed_, true)) return arrow::Status::OK();
    if (!upload_.started()) return ForArrow(s3::Put(url_, pending_));
    ARROW_RETURN_NOT_OK(ForArrow(upload_.AddPart(pending_)));
    return ForArrow(upload_.Complete());
  }
  arrow::Status Abort() override {
    closed_ = true;
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return closed_; }

 private:
  const std::string url_;
  s3::MultipartUpload upload_;
  std::string pending_;
  int64_t position_ = 0;
  bool closed_ = false;
};

class S3FileSystem final : public arrow::fs::FileSystem {
 public:
  using Output = arrow::Result<std::shared_ptr<arrow::io::OutputStream>>;
  using Metadata = std::shared_ptr<const arrow::KeyValueMetadata>;

  std::string type_name() const override { return "s3"; }
  using FileSystem::Equals;
  bool Equals(const FileSystem& other) const override { return this == &other; }

  using FileSystem::GetFileInfo;
  arrow::Result<FileInfo> GetFileInfo(const std::string& path) override {
    absl::StatusOr<FileInfo> info = DescribeKey(path);
    ARROW_RETURN_NOT_OK(ForArrow(info.status()));
    return *std::move(info);
  }
  arrow::Result<FileInfoVector> GetFileInfo(
      const FileSelector& selector) override {
    if (!selector.recursive) return Unused();
    return InfosOf(s3::List(S3Url(selector.base_dir) + "/"));
  }
  arrow::fs::FileInfoGenerator GetFileInfoGenerator(
      const FileSelector& selector) override {
    return [prefix = S3Url(selector.base_dir) + "/",
            last = std::string()]() mutable {
      const auto page = s3::List(prefix, kPageObjects, last);
      if (page.ok() && !page->empty()) last = page->back().url;
      return arrow::Future<FileInfoVector>::MakeFinished(InfosOf(page));
    };
  }

  using FileSystem::OpenInputFile;
  arrow::Result<FileHandle> OpenInputFile(const std::string& path) override {
    const absl::StatusOr<s3::Object> object = s3::Head(S3Url(path));
    ARROW_RETURN_NOT_OK(ForArrow(object.status()));
    return MakeFileHandle(
        object->bytes,
        [object = *object](int64_t offset, absl::Span<char> bytes) {
          return ForUser(s3::Read(object, offset, bytes));
        });
  }
  using FileSystem::OpenInputStream;
  arrow::Result<std::shared_ptr<arrow::io::InputStream>> OpenInputStream(
      const std::string& path) override {
    return OpenInputFile(path);
  }
  Output OpenOutputStream(const std::string& path,
                          const Metadata& /*metadata*/) override {
    ARROW_RETURN_NOT_OK(ForArrow(CheckWritable(S3Url(path))));
    return std::make_shared<S3Output>(S3Url(path));
  }
  arrow::Status DeleteFile(const std::string& path) override {
    return ForArrow(s3::Delete(S3Url(path)));
  }

  arrow::Status CreateDir(const std::string& /*path*/,
                          bool /*recursive*/) override {
    return Unused();
  }
  arrow::Status DeleteDir(const std::string& /*path*/) override {
    return Unused();
  }
  arrow::Status DeleteDirContents(const std::string& /*path*/,
                                  bool /*missing_ok*/) override {
    return Unused();
  }
  arrow::Status DeleteRootDirContents() override { return Unused(); }
  arrow::Status Move(const std::string& /*from*/,
                     const std::string& /*to*/) override {
    return Unused();
  }
  arrow::Status CopyFile(const std::string& /*from*/,
                         const std::string& /*to*/) override {
    return Unused();
  }
  Output OpenAppendStream(const std::string& /*path*/,
                          const Metadata& /*metadata*/) override {
    return Unused();
  }

 private:
  static arrow::Status Unused() {
    return arrow::Status::NotImplemented("lockstep does not do this in S3");
  }
};

}  // namespace

std::shared_ptr<arrow::fs::FileSystem> NewS3FileSystem() {
  return std::make_shared<S3FileSystem>();
}

}  // namespace lockstep
