#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/batch/batch.h"
#include "common/data/batch/column_names.h"
#include "common/data/storage/storage.h"

namespace lockstep {

absl::Status CheckColumnCount(const std::string& path, int64_t columns);
absl::Status ChangedWhileReadError(const std::string& path);

// One CSV or Parquet file, with its partitions as its last columns. Whatever is
// wrong with it is InvalidArgument, with the file's name. Not thread-safe.
class TableFile {
 public:
  struct ScanOptions {
    // By default, the whole file.
    const v1::Piece& piece = v1::Piece::default_instance();
    // If set, gets the digest of the bytes that were read.
    std::string* checksum = nullptr;
    Interrupted interrupted = NeverInterrupted;
    // Whether a row of totals comes too, as a last batch of its own.
    bool with_total_row = false;
  };

  // Parquet is known by its first bytes; anything else is read as CSV, in such
  // a way that it has one of the `expected` columns. The storage must outlive
  // the result.
  static absl::StatusOr<std::unique_ptr<TableFile>> Open(
      const Storage& storage, const v1::DataFile& file,
      const v1::CsvOptions& csv, absl::Span<const std::string> expected = {});
  virtual ~TableFile() = default;

  const std::string& path() const { return file_.path(); }
  // None if the file is only white space, as an empty part of a folder may be.
  const std::vector<std::string>& columns() const { return columns_; }
  int partition_columns() const { return partitions_.size(); }

  // Makes known the `names` that the job or the model has for columns. See
  // ColumnNames::Reserve().
  void Reserve(absl::Span<const std::string> names) { names_.Reserve(names); }
  // The same, and gives the columns that they stand for their spelling.
  void Respell(absl::Span<const std::string> names);

  const ColumnNames& names() const { return names_; }
  // The index of each named column. The error lists the columns that exist.
  absl::StatusOr<std::vector<int>> Find(
      absl::Span<const std::string> names) const;

  // What the schema says of a column.
  ColumnType TypeOf(int column) const;

  // Visits the rows in order, with the given columns.
  absl::Status Scan(const std::vector<int>& columns, const ScanOptions& options,
                    BatchVisitor visit);

  // Adds the pieces to `file`, and the CSV keys that it settled.
  virtual absl::Status Outline(int64_t data_set_bytes,
                               const Interrupted& interrupted,
                               v1::DataFile& file) = 0;

  // Whether the column is the row index that pandas or R wrote along. In a
  // sorted file it would give the label away.
  virtual bool IsRowIndex(const std::string& column) const {
    return column.starts_with("Unnamed: 0") || column == "...1" ||
           column.starts_with("__index_level_");
  }

  virtual bool HasHeader() const { return true; }
  // The names in a header that data.csv.columns replaces, or nothing.
  virtual std::vector<std::string> RenamedHeader() const { return {}; }

  // A CSV file's own, and a comma for any other.
  virtual char Delimiter() const { return ','; }
  virtual bool HasDecimalComma() const { return false; }
  // The number of the row of totals that a scan has come to.
  virtual std::optional<int64_t> TotalRow() const { return std::nullopt; }

 protected:
  TableFile(const Storage& storage, const v1::DataFile& file,
            std::vector<std::string> stored_columns);

  const Storage& storage() const { return storage_; }
  const v1::DataFile& file() const { return file_; }

 private:
  // These two see only the columns that the file stores.
  virtual absl::Status ScanStored(const std::vector<int>& columns,
                                  const ScanOptions& options,
                                  BatchVisitor visit) = 0;
  virtual ColumnType StoredType(int /*column*/) const {
    return ColumnType::kText;
  }
  // A guess at why the columns are not the expected ones, to end a message.
  virtual std::string MissingColumnHint() const { return ""; }

  const Storage& storage_;
  const v1::DataFile file_;
  std::vector<std::string> columns_;
  const int stored_columns_;
  std::vector<v1::Partition> partitions_;
  ColumnNames names_{{}};
};

}  // namespace lockstep
