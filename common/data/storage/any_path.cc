#include "common/data/storage/any_path.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "arrow/io/interfaces.h"
#include "common/base/messages.h"
#include "common/base/random_id.h"
#include "common/data/paths/locations.h"
#include "common/data/s3/objects.h"
#include "common/data/storage/file_systems.h"
#include "common/files/read_file.h"

namespace lockstep {
namespace {

// Arrow's streams to the stores other than S3 may leave half a file behind. So
// they write under a hidden name, from which Commit() moves the file.
class StoreOutput final : public OutputFile {
 public:
  StoreOutput(std::string url, StorePath target)
      : url_(std::move(url)), target_(std::move(target)) {}

  ~StoreOutput() override {
    if (!stream_) return;
    if (!stream_->closed()) std::ignore = stream_->Abort();
    if (!staged_.empty()) std::ignore = system().DeleteFile(staged_);
  }

  absl::Status Open(bool stage) {
    if (stage) {
      staged_ = absl::StrCat(target_.path.substr(0, target_.path.rfind('/')),
                             "/.lockstep-", RandomId());
    }
    return Error(system()
                     .OpenOutputStream(stage ? staged_ : target_.path)
                     .Value(&stream_));
  }
  absl::Status Append(std::string_view bytes) override {
    return Error(stream_->Write(bytes));
  }
  absl::Status Commit() override {
    ABSL_RETURN_IF_ERROR(Error(stream_->Close()));
    if (staged_.empty()) return absl::OkStatus();
    if (target_.is_flat) return Error(system().CopyFile(staged_, target_.path));
    // HDFS renames a file only to a name that is free.
    std::ignore = system().DeleteFile(target_.path);
    ABSL_RETURN_IF_ERROR(Error(system().Move(staged_, target_.path)));
    staged_.clear();
    return absl::OkStatus();
  }

 private:
  arrow::fs::FileSystem& system() const { return *target_.system; }
  absl::Status Error(const arrow::Status& status) const {
    return StoreError("write", url_, status);
  }

  const std::string url_;
  const StorePath target_;
  std::string staged_;
  std::shared_ptr<arrow::io::OutputStream> stream_;
};

}  // namespace

absl::StatusOr<FileHandle> OpenAnywhere(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const StorePath store, ResolvePath(path));
  const arrow::Result<FileHandle> file =
      store.system->OpenInputFile(store.path);
  ABSL_RETURN_IF_ERROR(StoreError("read", path, file.status()));
  const arrow::Result<int64_t> size = (*file)->GetSize();
  ABSL_RETURN_IF_ERROR(StoreError("read", path, size.status()));
  // This way a reader can tell an outage from a damaged file.
  return MakeFileHandle(
      *size,
      [file = *file, path](int64_t offset,
                           absl::Span<char> bytes) -> absl::Status {
        const arrow::Result<int64_t> read =
            file->ReadAt(offset, std::ssize(bytes), /*allow_short_read=*/false,
                         bytes.data());
        return StoreError("read", path, read.status());
      });
}

absl::StatusOr<std::string> ReadAnywhere(const std::string& path,
                                         int64_t max_bytes) {
  // A local path may be a pipe, which has no size.
  if (!HasScheme(path)) return ReadFile(path, max_bytes);
  ABSL_ASSIGN_OR_RETURN(const FileHandle file, OpenAnywhere(path));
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
  // Arrow's local streams never sync.
  if (!HasScheme(path)) return DurableFile::Create(path);
  ABSL_ASSIGN_OR_RETURN(StorePath store, ResolvePath(path));
  const std::optional<StoreUrl> url = ParseStoreUrl(path);
  if (url->path.empty() || path.ends_with('/'))
    return BadInput("cannot write %s: it names no file", path);
  auto output = std::make_unique<StoreOutput>(path, std::move(store));
  ABSL_RETURN_IF_ERROR(output->Open(/*stage=*/url->store != StoreKind::kS3));
  return output;
}

absl::Status WriteAnywhere(const std::string& path, std::string_view bytes) {
  return WriteAnywhere(path, absl::MakeCordFromExternal(bytes, [] {}));
}

absl::Status WriteAnywhere(const std::string& path, const absl::Cord& bytes) {
  ABSL_ASSIGN_OR_RETURN(const auto file, CreateAnywhere(path));
  for (const std::string_view chunk : bytes.Chunks()) {
    // A store's client copies all that it is given at once.
    for (size_t at = 0; at < chunk.size(); at += kReadBytes)
      ABSL_RETURN_IF_ERROR(file->Append(chunk.substr(at, kReadBytes)));
  }
  return file->Commit();
}

absl::Status CopyAnywhere(arrow::io::RandomAccessFile& file,
                          const std::string& from, const std::string& to) {
  ABSL_ASSIGN_OR_RETURN(const auto copy, CreateAnywhere(to));
  ABSL_RETURN_IF_ERROR(
      ReadRange(file, from, 0, file.GetSize().ValueOr(0),
                [&](std::string_view bytes) { return copy->Append(bytes); }));
  return copy->Commit();
}

absl::Status RemoveAnywhere(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const StorePath store, ResolvePath(path));
  const arrow::Status removed = store.system->DeleteFile(store.path);
  if (removed.ok()) return absl::OkStatus();
  const auto left = store.system->GetFileInfo(store.path);
  return left.ok() && left->type() == arrow::fs::FileType::NotFound
             ? absl::OkStatus()
             : StoreError("remove", path, removed);
}

void CloseStores() { s3::Close(); }

}  // namespace lockstep
