#include "common/data/batch/file_cells.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "arrow/array.h"
#include "arrow/builder.h"
#include "arrow/compute/cast.h"
#include "arrow/extension_type.h"
#include "arrow/record_batch.h"
#include "common/base/messages.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

// The type of the values within a dictionary or an extension.
const arrow::DataType& PlainType(const arrow::DataType& type) {
  if (type.id() == arrow::Type::DICTIONARY)
    return *static_cast<const arrow::DictionaryType&>(type).value_type();
  if (type.id() == arrow::Type::EXTENSION)
    return *static_cast<const arrow::ExtensionType&>(type).storage_type();
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no temporary.
  return type;
}

bool IsStringType(const arrow::DataType& type) {
  const arrow::Type::type id = PlainType(type).id();
  return arrow::is_string(id) || id == arrow::Type::STRING_VIEW;
}

bool IsBytesType(const arrow::DataType& type) {
  const arrow::Type::type id = PlainType(type).id();
  return arrow::is_binary(id) || id == arrow::Type::BINARY_VIEW ||
         id == arrow::Type::FIXED_SIZE_BINARY;
}

// Adds a column of bytes or of paths to the cells. Returns false if it has
// another type.
bool AddToFileCells(const arrow::Array& column, FileCells& read) {
  // Writers make up a type for a column that has no value in a file.
  if (column.null_count() == column.length()) return true;
  const bool are_paths = IsStringType(*column.type());
  if (!are_paths && !IsBytesType(*column.type())) return false;
  const auto cast = arrow::compute::Cast(column, arrow::large_binary());
  if (!cast.ok()) return false;
  const auto& values = static_cast<const arrow::LargeBinaryArray&>(
      *read.arrays.emplace_back(*cast));
  for (int64_t row = 0; row < values.length(); ++row) {
    if (values.IsNull(row)) continue;
    if (are_paths) {
      read.cells[row].path = Trim(values.GetView(row));
    } else {
      read.cells[row].bytes = values.GetView(row);
    }
  }
  return true;
}

Batch WithColumnAt(const Batch& batch, int column,
                   const std::shared_ptr<arrow::Array>& values) {
  const arrow::RecordBatch& rows = *batch.values();
  return batch.With(*rows.SetColumn(
      column, arrow::field(rows.column_name(column), values->type()), values));
}

}  // namespace

FileForm FileFormOfArrow(const arrow::DataType& type) {
  if (IsStoredFile(type)) return FileForm::kBytesAndPath;
  return IsBytesType(type) ? FileForm::kBytes : FileForm::kPath;
}

absl::StatusOr<FileCells> ReadFileCells(const Batch& batch, int column) {
  const std::shared_ptr<arrow::Array> values = batch.values()->column(column);
  arrow::ArrayVector parts = {values};
  if (IsStoredFile(*values->type()))
    parts = *static_cast<const arrow::StructArray&>(*values).Flatten();
  FileCells read = {std::vector<FileCell>(batch.rows())};
  for (const std::shared_ptr<arrow::Array>& part : parts) {
    if (AddToFileCells(*part, read)) continue;
    return BadInput(
        "%s, column %s: has the type %s, but an image is the bytes or the path "
        "of a JPEG or PNG file; name another column, or list an array of "
        "pixels under `features` in place of `image`",
        batch.file(), Quoted(batch.values()->column_name(column)),
        Printable(values->type()->ToString()));
  }
  return read;
}

Batch WithFileCells(const Batch& batch, int column,
                    absl::Span<const FileCell> cells) {
  arrow::LargeBinaryBuilder bytes;
  arrow::LargeStringBuilder paths;
  int64_t size = 0;
  for (const FileCell& cell : cells)
    size += std::ssize(cell.bytes.value_or(""));
  CHECK(bytes.ReserveData(size).ok());
  for (const FileCell& cell : cells) {
    CHECK((cell.bytes ? bytes.Append(*cell.bytes) : bytes.AppendNull()).ok());
    CHECK(paths.Append(cell.path).ok());
  }
  return WithColumnAt(
      batch, column,
      *arrow::StructArray::Make({*bytes.Finish(), *paths.Finish()},
                                std::vector<std::string>{"bytes", "path"}));
}

Batch WithPathsOnly(const Batch& batch, int column) {
  const std::shared_ptr<arrow::Array> values = batch.values()->column(column);
  if (!IsStoredFile(*values->type())) return batch.With(batch.values());
  return WithColumnAt(
      batch, column,
      *static_cast<const arrow::StructArray&>(*values).GetFlattenedField(1));
}

absl::Status FileCellError(std::string_view place, const FileCell& cell,
                           std::string_view reason) {
  return BadInput("%s: %s%s%s", place, Printable(cell.path),
                  cell.path.empty() ? "" : " ", reason);
}

}  // namespace lockstep
