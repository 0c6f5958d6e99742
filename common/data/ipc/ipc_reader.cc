#include "common/data/ipc/ipc_reader.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "arrow/extension_type.h"
#include "arrow/io/interfaces.h"
#include "arrow/ipc/reader.h"
#include "arrow/record_batch.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/reader/schema_reader.h"

namespace lockstep {
namespace {

absl::Status IpcError(const std::string& path, const arrow::Status& status) {
  if (status.ok()) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(FetchError(status));
  return BadInput(
      "cannot read %s as Arrow IPC: %s; if it is cut short or damaged, write "
      "it again",
      path, Printable(status.message()));
}

bool HasDictionary(const arrow::FieldVector& fields) {
  return std::ranges::any_of(fields, [](const auto& field) {
    const auto* const extension =
        dynamic_cast<const arrow::ExtensionType*>(field->type().get());
    const auto& type = extension ? extension->storage_type() : field->type();
    return type->id() == arrow::Type::DICTIONARY ||
           HasDictionary(type->fields());
  });
}

// Goes through a file's batches. A position is a batch's number in an IPC file,
// and an offset in a stream.
class IpcCursor {
 public:
  IpcCursor(const FileHandle& handle, const std::string& path)
      : source_(MakeFileHandle(
            handle->GetSize().ValueOr(0),
            [this, handle, path](int64_t offset, absl::Span<char> bytes) {
              char* next = bytes.data();
              return ReadRange(*handle, path, offset,
                               offset + std::ssize(bytes),
                               [&](std::string_view piece) {
                                 next += piece.copy(next, piece.size());
                                 bytes_read_ += std::ssize(piece);
                                 if (is_open_) digester_.Add(piece);
                                 return absl::OkStatus();
                               });
            })) {}
  IpcCursor(const IpcCursor&) = delete;

  // Position 0 is the first batch.
  arrow::Status Open(bool is_stream, int64_t position) {
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.use_threads = false;
    if (is_stream) {
      ARROW_ASSIGN_OR_RAISE(
          stream_, arrow::ipc::RecordBatchStreamReader::Open(source_, options));
      if (position > 0) ARROW_RETURN_NOT_OK(source_->Seek(position));
    } else {
      ARROW_ASSIGN_OR_RAISE(
          file_, arrow::ipc::RecordBatchFileReader::Open(source_, options));
      next_ = position;
    }
    is_open_ = true;
    return arrow::Status::OK();
  }

  std::shared_ptr<arrow::Schema> schema() const {
    return stream_ ? stream_->schema() : file_->schema();
  }
  int64_t position() const { return stream_ ? *source_->Tell() : next_; }
  int64_t bytes_read() const { return bytes_read_; }
  // Of the bytes that Next() has read.
  std::string Checksum() { return digester_.Finish(); }

  // Null at the end.
  arrow::Result<std::shared_ptr<arrow::RecordBatch>> Next() {
    if (stream_) {
      auto rows = stream_->Next();
      if (rows.ok() && !*rows && position() < *source_->GetSize())
        return arrow::Status::Invalid("more follows the end of its stream");
      return rows;
    }
    if (next_ >= file_->num_record_batches()) return nullptr;
    return file_->ReadRecordBatch(next_++);
  }

 private:
  bool is_open_ = false;
  int64_t bytes_read_ = 0;
  Digester digester_;
  const FileHandle source_;
  std::shared_ptr<arrow::RecordBatchReader> stream_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> file_;
  int64_t next_ = 0;
};

class IpcReader final : public SchemaReader {
 public:
  IpcReader(const Storage& storage, const v1::DataFile& file, FileHandle handle,
            bool is_stream, std::shared_ptr<arrow::Schema> schema,
            const v1::CsvOptions& csv)
      : SchemaReader(file, ArrowColumns(*schema), csv),
        storage_(storage),
        handle_(std::move(handle)),
        is_stream_(is_stream),
        schema_(std::move(schema)) {}

  absl::Status Outline(const OutlineOptions& options,
                       const Interrupted& interrupted,
                       v1::DataFile& outlined) override {
    // In a stream, a batch may use any dictionary that came before it.
    const int64_t piece_bytes = is_stream_ && HasDictionary(schema_->fields())
                                    ? INT64_MAX
                                    : PieceBytes(options);
    IpcCursor cursor(handle_, path());
    ABSL_RETURN_IF_ERROR(Check(cursor.Open(is_stream_, 0)));
    v1::Piece piece;
    for (int64_t start = 0; !interrupted();) {
      const auto rows = cursor.Next();
      ABSL_RETURN_IF_ERROR(Check(rows.status()));
      if (*rows) {
        piece.set_rows(piece.rows() + (*rows)->num_rows());
        piece.set_end(cursor.position());
        if (cursor.bytes_read() - start < piece_bytes) continue;
      }
      if (piece.rows() > 0) *outlined.add_pieces() = piece;
      if (!*rows) return absl::OkStatus();
      start = cursor.bytes_read();
      piece.set_begin(piece.end());
      piece.set_rows_before(piece.rows_before() + piece.rows());
      piece.set_rows(0);
    }
    return absl::CancelledError();
  }

  absl::Status Scan(const std::vector<int>& wanted, const ScanOptions& options,
                    BatchVisitor visit) override {
    const v1::Piece& piece = options.piece;
    IpcCursor cursor(handle_, path());
    ABSL_RETURN_IF_ERROR(Check(cursor.Open(is_stream_, piece.begin())));
    if (!cursor.schema()->Equals(*schema_))
      return storage_.ChangedError(file());
    const std::vector<int> roots = arrow_columns().Roots(wanted);
    int64_t rows_before = piece.rows_before();
    while (!piece.has_end() || cursor.position() < piece.end()) {
      auto rows = cursor.Next();
      ABSL_RETURN_IF_ERROR(Check(rows.status()));
      if (!*rows) break;
      rows = (*rows)->SelectColumns(roots);
      // The format has no checksum, and its offsets may point anywhere.
      ABSL_RETURN_IF_ERROR(
          Check(rows.ok() ? (*rows)->ValidateFull() : rows.status()));
      ABSL_RETURN_IF_ERROR(VisitSlices(**rows, wanted, rows_before + 1, visit));
      rows_before += (*rows)->num_rows();
    }
    if (options.checksum) *options.checksum = cursor.Checksum();
    return absl::OkStatus();
  }

 private:
  absl::Status Check(const arrow::Status& status) const {
    return IpcError(path(), status);
  }

  const Storage& storage_;
  const FileHandle handle_;
  const bool is_stream_;
  const std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TableReader>> OpenIpc(
    const Storage& storage, const v1::DataFile& file, const FileHandle& handle,
    bool is_stream, const v1::CsvOptions& csv) {
  IpcCursor cursor(handle, file.path());
  ABSL_RETURN_IF_ERROR(IpcError(file.path(), cursor.Open(is_stream, 0)));
  return std::make_unique<IpcReader>(storage, file, handle, is_stream,
                                     cursor.schema(), csv);
}

}  // namespace lockstep
