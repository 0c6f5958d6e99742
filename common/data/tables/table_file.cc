#include "common/data/tables/table_file.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "arrow/array/util.h"
#include "arrow/record_batch.h"
#include "arrow/scalar.h"
#include "common/base/messages.h"
#include "common/data/csv/csv_reader.h"
#include "common/data/images/folder_reader.h"
#include "common/data/ipc/ipc_reader.h"
#include "common/data/json/json_reader.h"
#include "common/data/parquet/parquet_reader.h"
#include "common/data/storage/file_formats.h"
#include "common/data/tables/snapshot_reader.h"

namespace lockstep {
namespace {

enum class FileFormat { kCsv, kParquet, kIpcFile, kIpcStream, kJsonLines };

// Refuses the archives that would otherwise be read as a CSV of nonsense.
absl::StatusOr<FileFormat> DetectFormat(const v1::DataFile& file,
                                        const FileHandle& handle) {
  const std::string& path = file.path();
  // The name is enough. It saves a request, and a damaged file then gets the
  // Parquet reader's error.
  if (absl::EndsWithIgnoreCase(path, ".parquet")) return FileFormat::kParquet;
  std::string magic;
  ABSL_RETURN_IF_ERROR(ReadRange(*handle, path, 0,
                                 std::min<int64_t>(file.bytes(), 8),
                                 [&](std::string_view bytes) {
                                   magic += bytes;
                                   return absl::OkStatus();
                                 }));
  if (magic.starts_with("PK\3\4")) {
    return BadInput(
        "%s is a zip archive or an Excel workbook; unpack it, or save it as "
        "CSV",
        path);
  }
  const bool is_gzip = magic.starts_with("\x1F\x8B");
  const bool is_xz = magic.starts_with("\xFD\x37zX");
  if ((is_gzip && !absl::EndsWithIgnoreCase(path, ".gz")) || is_xz) {
    return BadInput(
        "%s is compressed; unpack it, or end its name in .gz if it is gzip",
        path);
  }
  // A CSV file's first column may be called PAR1.
  if (absl::EndsWithIgnoreCase(path, ".csv")) return FileFormat::kCsv;
  if (magic.starts_with("PAR1")) return FileFormat::kParquet;
  const NamedFormat named = FormatOfName(path);
  if (magic == absl::StrCat(kIpcFileMagic, std::string(2, '\0')) ||
      (named == NamedFormat::kArrow && magic.starts_with("FEA1")))
    return FileFormat::kIpcFile;
  if (named == NamedFormat::kArrow || magic.starts_with(kIpcStreamMagic))
    return FileFormat::kIpcStream;
  return named == NamedFormat::kJsonLines || named == NamedFormat::kJson ||
                 magic.starts_with("{\"")
             ? FileFormat::kJsonLines
             : FileFormat::kCsv;
}

}  // namespace

absl::StatusOr<std::unique_ptr<TableFile>> TableFile::Open(
    const Storage& storage, const v1::DataFile& file, const v1::CsvOptions& csv,
    absl::Span<const std::string> expected, const Snapshots& snapshots,
    absl::Span<const std::string> lists) {
  if (file.has_images()) {
    ABSL_ASSIGN_OR_RETURN(auto folder, OpenImageFolder(storage, file, csv));
    return std::make_unique<TableFile>(std::move(folder));
  }
  ABSL_ASSIGN_OR_RETURN(const FileHandle handle, storage.Open(file));
  ABSL_ASSIGN_OR_RETURN(const FileFormat detected, DetectFormat(file, handle));
  absl::StatusOr<std::unique_ptr<TableReader>> reader;
  switch (detected) {
    case FileFormat::kCsv:
      reader = OpenCsv(storage, file, csv, expected, lists);
      break;
    case FileFormat::kParquet:
      reader = OpenParquet(storage, file, handle, csv);
      break;
    case FileFormat::kIpcFile:
    case FileFormat::kIpcStream:
      reader = OpenIpc(storage, file, handle,
                       detected == FileFormat::kIpcStream, csv);
      break;
    case FileFormat::kJsonLines:
      reader = OpenJsonLines(storage, file, csv);
      break;
  }
  if (reader.ok() && file.has_snapshot()) {
    if (file.snapshot() < 0 || file.snapshot() >= snapshots.size())
      return storage.ChangedError(file);
    reader =
        WithTableSchema(*std::move(reader), snapshots[file.snapshot()], csv);
  }
  ABSL_RETURN_IF_ERROR(reader.status());
  auto table = std::make_unique<TableFile>(*std::move(reader));
  ABSL_RETURN_IF_ERROR(CheckColumnCount(file.path(), table->columns().size()));
  return table;
}

TableFile::TableFile(std::unique_ptr<TableReader> reader)
    : reader_(std::move(reader)), columns_(reader_->columns()) {
  // Some writers store a partition's column in the file too.
  for (const v1::Partition& partition : reader_->file().partitions()) {
    if (columns_.empty() || reader_->file().has_snapshot() ||
        std::ranges::count(columns_, partition.column()) > 0)
      continue;
    columns_.push_back(partition.column());
    partitions_.push_back(partition);
  }
  names_ = ColumnNames(columns_);
}

void TableFile::Respell(absl::Span<const std::string> names) {
  Reserve(names);
  bool respelled = false;
  for (const std::string& name : names) {
    const int column = names_.Find(name);
    if (column < 0 || columns_[column] == name) continue;
    columns_[column] = name;
    respelled = true;
  }
  if (!respelled) return;
  names_ = ColumnNames(columns_);
  Reserve(names);
}

ColumnType TableFile::TypeOf(int column) const {
  return column < stored_columns() ? reader_->TypeOf(column)
                                   : ColumnType::kText;
}

std::vector<int> TableFile::TopColumns() const {
  std::vector<int> tops;
  for (int column = 0; column < std::ssize(columns_); ++column) {
    if (reader_->ParentOf(column) < 0) tops.push_back(column);
  }
  return tops;
}

bool TableFile::IsRowIndex(const std::string& column) const {
  return column.starts_with("Unnamed: 0") || column == "...1" ||
         column.starts_with("__index_level_") ||
         (column == "_c0" && format().first_column_unnamed);
}

absl::Status TableFile::Scan(const std::vector<int>& columns,
                             const ScanOptions& options, BatchVisitor visit) {
  // The reader gets each stored column once, in order. The partitions are then
  // appended, which gives `distinct`, and `positions` picks from those.
  std::vector<int> distinct = columns;
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  const std::vector<int> stored(
      distinct.begin(), std::ranges::lower_bound(distinct, stored_columns()));
  std::vector<int> positions(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    positions[i] =
        std::ranges::lower_bound(distinct, columns[i]) - distinct.begin();
  }
  return reader_->Scan(stored, options, [&](Batch& batch) {
    if (options.interrupted()) return absl::CancelledError();
    if (stored == columns) return visit(batch);
    std::shared_ptr<arrow::RecordBatch> values = batch.values();
    for (int i = stored.size(); i < std::ssize(distinct); ++i) {
      const v1::Partition& partition =
          partitions_[distinct[i] - stored_columns()];
      arrow::StringScalar value(partition.value());
      value.is_valid = partition.has_value();
      values =
          *values->AddColumn(i, partition.column(),
                             *arrow::MakeArrayFromScalar(value, batch.rows()));
    }
    Batch whole = batch.With(values).Only(positions);
    return visit(whole);
  });
}

absl::StatusOr<std::vector<int>> TableFile::Find(
    absl::Span<const std::string> names) const {
  if (columns_.empty()) return BadInput("%s is empty", path());
  std::vector<int> found;
  for (const std::string& name : names) {
    int column = names_.Find(name);
    // A struct that is null throughout has no fields, and stands in for each.
    for (size_t dot = name.find('.');
         column == ColumnNames::kAbsent && dot != std::string::npos;
         dot = name.find('.', dot + 1)) {
      const int whole = names_.Find(std::string_view(name).substr(0, dot));
      if (whole >= 0 && whole < stored_columns() && reader_->IsAllNull(whole))
        column = whole;
    }
    if (column == ColumnNames::kAbsent) {
      return BadInput("%s has no column %s; %sits columns are %s%s", path(),
                      Quoted(name),
                      absl::StrContains(name, ',')
                          ? "write several as a list, like [a, b]; "
                          : Suggestion(name, columns_),
                      QuotedList(columns_), format().missing_column_hint);
    }
    if (column == ColumnNames::kRepeated) {
      return BadInput("%s has more than one column named %s; rename one%s",
                      path(), Quoted(name), format().missing_column_hint);
    }
    found.push_back(column);
  }
  return found;
}

}  // namespace lockstep
