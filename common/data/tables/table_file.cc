#include "common/data/tables/table_file.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "arrow/array/util.h"
#include "arrow/record_batch.h"
#include "arrow/scalar.h"
#include "common/base/messages.h"
#include "common/data/csv/csv_file.h"
#include "common/data/parquet/parquet_file.h"
#include "common/data/paths/limits.h"

namespace lockstep {

absl::Status CheckColumnCount(const std::string& path, int64_t columns) {
  if (columns <= kMaxColumns) return absl::OkStatus();
  return BadInput("%s has %s columns, over the limit of %s", path,
                  Grouped(columns), Grouped(kMaxColumns));
}

absl::Status ChangedWhileReadError(const std::string& path) {
  return BadInput(
      "%s changed while it was read; try again once nothing writes to it",
      path);
}

absl::StatusOr<std::unique_ptr<TableFile>> TableFile::Open(
    const Storage& storage, const v1::DataFile& file, const v1::CsvOptions& csv,
    absl::Span<const std::string> expected) {
  const std::string& path = file.path();
  ABSL_ASSIGN_OR_RETURN(const FileHandle handle, storage.Open(file));
  std::string magic = absl::EndsWithIgnoreCase(path, ".parquet") ? "PAR1" : "";
  ABSL_RETURN_IF_ERROR(ReadRange(*handle, path, magic.size(),
                                 std::min<int64_t>(file.bytes(), 4),
                                 [&](std::string_view bytes) {
                                   magic += bytes;
                                   return absl::OkStatus();
                                 }));
  if (magic == "PK\3\4") {
    return BadInput(
        "%s is a zip archive or an Excel workbook; unpack it, or save it as "
        "CSV",
        path);
  }
  if ((magic.starts_with("\x1F\x8B") &&
       !absl::EndsWithIgnoreCase(path, ".gz")) ||
      magic == "\xFD\x37zX") {
    return BadInput(
        "%s is compressed; unpack it, or end its name in .gz if it is gzip",
        path);
  }
  ABSL_ASSIGN_OR_RETURN(
      auto table, magic == "PAR1" && !absl::EndsWithIgnoreCase(path, ".csv")
                      ? OpenParquet(storage, file, handle, csv)
                      : OpenCsv(storage, file, csv, expected));
  ABSL_RETURN_IF_ERROR(CheckColumnCount(path, table->columns().size()));
  return table;
}

TableFile::TableFile(const Storage& storage, const v1::DataFile& file,
                     std::vector<std::string> stored_columns)
    : storage_(storage),
      file_(file),
      columns_(std::move(stored_columns)),
      stored_columns_(columns_.size()) {
  // Some writers store a partition's column in the file too.
  for (const v1::Partition& partition : file.partitions()) {
    if (columns_.empty() ||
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
  return column < stored_columns_ ? StoredType(column) : ColumnType::kText;
}

absl::Status TableFile::Scan(const std::vector<int>& columns,
                             const ScanOptions& options, BatchVisitor visit) {
  // Each column is read once, the stored ones first.
  std::vector<int> distinct = columns;
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  const std::vector<int> stored(
      distinct.begin(), std::ranges::lower_bound(distinct, stored_columns_));
  std::vector<int> places(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    places[i] =
        std::ranges::lower_bound(distinct, columns[i]) - distinct.begin();
  }
  return ScanStored(stored, options, [&](Batch& batch) {
    if (options.interrupted()) return absl::CancelledError();
    if (stored == columns) return visit(batch);
    std::shared_ptr<arrow::RecordBatch> values = batch.values();
    for (int i = stored.size(); i < std::ssize(distinct); ++i) {
      const v1::Partition& partition =
          partitions_[distinct[i] - stored_columns_];
      arrow::StringScalar value(partition.value());
      value.is_valid = partition.has_value();
      values =
          *values->AddColumn(i, partition.column(),
                             *arrow::MakeArrayFromScalar(value, batch.rows()));
    }
    Batch whole = batch.With(values).Only(places);
    return visit(whole);
  });
}

absl::StatusOr<std::vector<int>> TableFile::Find(
    absl::Span<const std::string> names) const {
  if (columns_.empty()) return BadInput("%s is empty", path());
  std::vector<int> found;
  for (const std::string& name : names) {
    const int column = names_.Find(name);
    if (column == ColumnNames::kAbsent) {
      return BadInput("%s has no column %s; %sits columns are %s%s", path(),
                      Quoted(name),
                      absl::StrContains(name, ',')
                          ? "write several as a list, like [a, b]; "
                          : Suggestion(name, columns_),
                      QuotedList(columns_), MissingColumnHint());
    }
    if (column == ColumnNames::kRepeated) {
      return BadInput("%s has more than one column named %s; rename one%s",
                      path(), Quoted(name), MissingColumnHint());
    }
    found.push_back(column);
  }
  return found;
}

}  // namespace lockstep
