#include "common/data/storage/file_handle.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "arrow/buffer.h"
#include "arrow/io/interfaces.h"
#include "common/base/messages.h"
#include "common/data/storage/disk_cache.h"
#include "common/files/scratch_file.h"

namespace lockstep {
namespace {

// Carries an absl::Status through Arrow's readers. They may reword a status,
// but they keep its detail.
struct FetchFailure final : arrow::StatusDetail {
  explicit FetchFailure(absl::Status error) : error(std::move(error)) {}

  const char* type_id() const override { return "lockstep::FetchFailure"; }
  std::string ToString() const override { return error.ToString(); }

  const absl::Status error;
};

class FetchedFile final : public arrow::io::RandomAccessFile {
 public:
  FetchedFile(int64_t size, FetchBytes fetch)
      : size_(size), fetch_(std::move(fetch)) {}

  using RandomAccessFile::ReadAt;
  arrow::Result<int64_t> ReadAt(int64_t offset, int64_t size,
                                bool allow_short_read, void* out) override {
    if (!allow_short_read && Available(offset, size) < size)
      return arrow::Status::IOError("it is cut short");
    size = Available(offset, size);
    if (size == 0) return size;
    ARROW_RETURN_NOT_OK(ToArrowStatus(
        fetch_(offset, absl::MakeSpan(static_cast<char*>(out), size))));
    return size;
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
  arrow::Result<int64_t> GetSize() override { return size_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  // How many of the `size` bytes from `offset` on lie within the file.
  int64_t Available(int64_t offset, int64_t size) const {
    return offset < 0 ? 0
                      : std::max<int64_t>(std::min(size, size_ - offset), 0);
  }

  const int64_t size_;
  const FetchBytes fetch_;
  int64_t position_ = 0;
};

}  // namespace

FileHandle MakeFileHandle(int64_t size, FetchBytes fetch) {
  return std::make_shared<FetchedFile>(size, std::move(fetch));
}

FileHandle OpenScratch(std::shared_ptr<const ScratchFile> file) {
  const int64_t size = LengthOf(*file);
  return MakeFileHandle(
      size, [file = std::move(file)](int64_t offset, absl::Span<char> bytes) {
        return file->Read(offset, std::ssize(bytes), bytes.data());
      });
}

arrow::Status ToArrowStatus(const absl::Status& status) {
  if (status.ok()) return arrow::Status::OK();
  return {arrow::StatusCode::IOError, std::string(status.message()),
          std::make_shared<FetchFailure>(status)};
}

absl::Status FetchError(const arrow::Status& status) {
  const auto* const failure =
      dynamic_cast<const FetchFailure*>(status.detail().get());
  return failure ? failure->error : absl::OkStatus();
}

absl::Status ReadRange(arrow::io::RandomAccessFile& file,
                       const std::string& path, int64_t begin, int64_t end,
                       absl::FunctionRef<absl::Status(std::string_view)> take) {
  while (begin < end) {
    const auto bytes = file.ReadAt(begin, std::min(kReadBytes, end - begin));
    if (!bytes.ok() || (*bytes)->size() == 0) {
      ABSL_RETURN_IF_ERROR(FetchError(bytes.status()));
      return BadInput(
          "cannot read %s: %s", path,
          bytes.ok() ? "it is cut short" : Printable(bytes.status().message()));
    }
    ABSL_RETURN_IF_ERROR(take(std::string_view(**bytes)));
    begin += (*bytes)->size();
  }
  return absl::OkStatus();
}

}  // namespace lockstep
