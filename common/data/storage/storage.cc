#include "common/data/storage/storage.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "arrow/buffer.h"
#include "arrow/io/file.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/s3_files.h"

namespace lockstep {
namespace {

constexpr int64_t kReadBytes = 4 << 20;

// Marks an error through Arrow's readers, which keep only its text.
constexpr std::string_view kUploadError = "the coordinator did not send it";

class UploadedFile final : public arrow::io::RandomAccessFile {
 public:
  UploadedFile(const Storage::Options& options, const v1::DataFile& file)
      : read_(options.read_upload),
        offset_(file.upload_offset()),
        size_(file.bytes()) {}

  arrow::Result<int64_t> Read(int64_t size, void* out) override {
    size = std::min(size, size_ - position_);
    for (int64_t done = 0; done < size; done += kReadBytes) {
      const auto bytes =
          read_(offset_ + position_ + done, std::min(kReadBytes, size - done));
      if (!bytes.ok()) {
        return arrow::Status::IOError(kUploadError, ": ",
                                      bytes.status().message());
      }
      std::ranges::copy(*bytes, static_cast<char*>(out) + done);
    }
    position_ += size;
    return size;
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    ARROW_ASSIGN_OR_RAISE(
        std::shared_ptr<arrow::Buffer> bytes,
        arrow::AllocateBuffer(std::min(size, size_ - position_)));
    ARROW_RETURN_NOT_OK(Read(bytes->size(), bytes->mutable_data()));
    return bytes;
  }
  arrow::Status Seek(int64_t position) override {
    position_ = std::clamp<int64_t>(position, 0, size_);
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Result<int64_t> GetSize() override { return size_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  const decltype(Storage::Options::read_upload) read_;
  const int64_t offset_;
  const int64_t size_;
  int64_t position_ = 0;
};

}  // namespace

bool Storage::IsRemote(const v1::DataFile& file) const {
  return has_upload() || IsS3(file.path());
}

absl::Status Storage::CheckAllowed(const std::string& path) const {
  return options_.roots.Allow(path)
             ? absl::OkStatus()
             : options_.roots.Refusal(path, options_.where);
}

absl::StatusOr<FileHandle> Storage::Open(const v1::DataFile& file) const {
  if (has_upload()) return std::make_shared<UploadedFile>(options_, file);
  ABSL_RETURN_IF_ERROR(CheckAllowed(file.path()));
  FileHandle handle;
  if (IsS3(file.path())) {
    ABSL_ASSIGN_OR_RETURN(handle, OpenS3(file.path()));
  } else {
    const int descriptor = open(file.path().c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
      return BadInput("cannot read %s%s: %s", file.path(), options_.where,
                      std::strerror(errno));
    }
    handle = arrow::io::ReadableFile::Open(descriptor).ValueOr(nullptr);
    // A link may have been changed since the check.
    if (!options_.roots.Allow(absl::StrCat("/proc/self/fd/", descriptor)))
      return options_.roots.Refusal(file.path(), options_.where);
  }
  if (!handle || handle->GetSize().ValueOr(-1) != file.bytes())
    return ChangedError(file);
  return handle;
}

absl::StatusOr<FileHandle> Storage::Keep(
    const std::string& key,
    absl::FunctionRef<absl::Status(ScratchFile&)> fill) const {
  std::unique_lock all(mutex_);
  const std::shared_ptr<Kept> kept =
      kept_.try_emplace(key, std::make_shared<Kept>()).first->second;
  all.unlock();
  const std::lock_guard one(kept->filling);
  if (kept->file) return kept->file;
  ABSL_ASSIGN_OR_RETURN(const auto scratch,
                        ScratchFile::Create(options_.cache_folder));
  ABSL_RETURN_IF_ERROR(fill(*scratch));
  ABSL_ASSIGN_OR_RETURN(kept->file, OpenScratch(*scratch));

  all.lock();
  kept->bytes = kept->file->GetSize().ValueOr(0);
  kept_bytes_ += kept->bytes;
  // Each also holds a descriptor.
  constexpr size_t kMostFiles = 256;
  for (; !filled_.empty() &&
         (kept_bytes_ > options_.kept_bytes || filled_.size() >= kMostFiles);
       filled_.pop_front())
    kept_bytes_ -= kept_.extract(filled_.front()).mapped()->bytes;
  filled_.push_back(key);
  return kept->file;
}

absl::Status Storage::ChangedError(const v1::DataFile& file) const {
  if (has_upload()) {
    return BadInput(
        "the uploaded copy of %s is not the file that the run began with; if "
        "the coordinator's disk has damaged it, submit the job again",
        file.path());
  }
  return BadInput(
      "%s%s has changed since the run began, and a run can go on only with the "
      "data that it began with",
      file.path(), options_.where);
}

absl::StatusOr<FileHandle> OpenScratch(const ScratchFile& file) {
  auto opened = arrow::io::ReadableFile::Open(
      fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0));
  if (!opened.ok()) return absl::InternalError(opened.status().message());
  return *std::move(opened);
}

absl::Status ReadRange(arrow::io::RandomAccessFile& file,
                       const std::string& path, int64_t begin, int64_t end,
                       absl::FunctionRef<absl::Status(std::string_view)> take) {
  while (begin < end) {
    const auto bytes = file.ReadAt(begin, std::min(kReadBytes, end - begin));
    if (!bytes.ok() || (*bytes)->size() == 0) {
      ABSL_RETURN_IF_ERROR(TransportError(path, bytes.status()));
      return BadInput(
          "cannot read %s: %s", path,
          bytes.ok() ? "it is cut short" : Printable(bytes.status().message()));
    }
    ABSL_RETURN_IF_ERROR(take(std::string_view(**bytes)));
    begin += (*bytes)->size();
  }
  return absl::OkStatus();
}

absl::Status TransportError(const std::string& path,
                            const arrow::Status& status) {
  if (!absl::StrContains(status.message(), kUploadError))
    return S3Error(status);
  return absl::AbortedError(
      absl::StrFormat("cannot read %s: %s", path, status.message()));
}

absl::StatusOr<std::string> ReadAnywhere(const std::string& path,
                                         int64_t max_bytes) {
  ABSL_RETURN_IF_ERROR(CheckLocation(path));
  if (!IsS3(path)) return ReadFile(path, max_bytes);
  ABSL_ASSIGN_OR_RETURN(const FileHandle file, OpenS3(path));
  const int64_t size = file->GetSize().ValueOr(0);
  if (size > max_bytes) return TooLargeError(path, max_bytes);
  std::string bytes;
  bytes.reserve(size);
  ABSL_RETURN_IF_ERROR(
      ReadRange(*file, path, 0, size, [&](std::string_view piece) {
        bytes += piece;
        return absl::OkStatus();
      }));
  return bytes;
}

absl::StatusOr<std::unique_ptr<OutputFile>> CreateAnywhere(
    const std::string& path) {
  ABSL_RETURN_IF_ERROR(CheckLocation(path));
  if (IsS3(path)) return CreateS3(path);
  return DurableFile::Create(path);
}

absl::Status WriteAnywhere(const std::string& path, std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const auto file, CreateAnywhere(path));
  ABSL_RETURN_IF_ERROR(file->Append(bytes));
  return file->Commit();
}

}  // namespace lockstep
