// The way to read a data file of any format. TableFile picks the file's
// TableReader, and adds what all formats share: the columns of Hive partitions,
// and finding columns by name.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/batch/batch.h"
#include "common/data/reader/column_names.h"
#include "common/data/reader/table_reader.h"
#include "common/data/storage/file_list.h"

namespace lockstep {

// One open data file. Its columns are those that it stores, followed
// by one for each of its partitions.
//
// Not thread-safe. Whatever is wrong with the file is InvalidArgument, with the
// file's name, and an outage of its storage is Aborted.
class TableFile {
 public:
  using ScanOptions = TableReader::ScanOptions;

  // Recognises Parquet, Arrow and JSON Lines by the name or the first bytes,
  // and reads anything else as CSV. `snapshots` are those that it was listed
  // with. The `expected` columns help to detect a CSV file's delimiter and
  // title lines. Commas in the columns of `lists` are no decimal marks.
  // `storage` must outlive the result.
  static absl::StatusOr<std::unique_ptr<TableFile>> Open(
      const Storage& storage, const v1::DataFile& file,
      const v1::CsvOptions& csv, absl::Span<const std::string> expected = {},
      const Snapshots& snapshots = {},
      absl::Span<const std::string> lists = {});
  explicit TableFile(std::unique_ptr<TableReader> reader);

  const std::string& path() const { return reader_->path(); }
  // As it was listed, and for JSON Lines with its keys.
  const v1::DataFile& file() const { return reader_->file(); }
  // Empty if the file is only white space, as a part of a folder may be.
  const std::vector<std::string>& columns() const { return columns_; }
  int partition_columns() const { return partitions_.size(); }

  // Tells it all the `names` that the job or the model has for columns, so that
  // one is not mistaken for another. See ColumnNames::Reserve().
  void Reserve(absl::Span<const std::string> names) { names_.Reserve(names); }
  // Does the same, and renames each column that matches one of the `names` in
  // all but case.
  void Respell(absl::Span<const std::string> names);

  const ColumnNames& names() const { return names_; }
  // The index of each named column. The error lists the columns that exist.
  absl::StatusOr<std::vector<int>> Find(
      absl::Span<const std::string> names) const;

  // The type that the file's schema gives a column. Without a schema, kText.
  ColumnType TypeOf(int column) const;

  FileForm FileFormOf(int column) const {
    return column < stored_columns() ? reader_->FileFormOf(column)
                                     : FileForm::kPath;
  }

  // Whether the column is a struct, whose fields are the columns after it.
  bool IsStruct(int column) const {
    return reader_->ParentOf(column + 1) == column;
  }
  // Whether it is a field, at any depth, of a struct with one of the `names`.
  bool IsFieldOf(int column, const auto& names) const {
    const int parent = reader_->ParentOf(column);
    return parent >= 0 && (std::ranges::count(names, columns_[parent]) > 0 ||
                           IsFieldOf(parent, names));
  }
  // The columns that are no struct's fields.
  std::vector<int> TopColumns() const;

  // Whether the column is the row index that pandas or R wrote with the table.
  // In a sorted file it would give the label away.
  bool IsRowIndex(const std::string& column) const;

  // Visits the rows in order. Each batch has the given columns, in that order,
  // and a column may be given twice.
  absl::Status Scan(const std::vector<int>& columns, const ScanOptions& options,
                    BatchVisitor visit);

  // See TableReader for these two.
  absl::Status Outline(const TableReader::OutlineOptions& options,
                       const Interrupted& interrupted, v1::DataFile& outlined) {
    return reader_->Outline(options, interrupted, outlined);
  }
  std::optional<int64_t> TotalRow() const { return reader_->TotalRow(); }

  // See TextFormat for these four.
  char Delimiter() const { return format().delimiter; }
  bool HasDecimalComma() const { return format().decimal_comma; }
  bool HasHeader() const { return format().has_header; }
  std::vector<std::string> RenamedHeader() const {
    return format().renamed_header;
  }

 private:
  const TextFormat& format() const { return reader_->text_format(); }
  int stored_columns() const { return reader_->columns().size(); }

  const std::unique_ptr<TableReader> reader_;
  std::vector<std::string> columns_;
  std::vector<v1::Partition> partitions_;
  ColumnNames names_{{}};
};

}  // namespace lockstep
