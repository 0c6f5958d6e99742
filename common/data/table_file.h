#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/batch.h"

namespace lockstep {
namespace v1 {
class CsvOptions;
}

inline constexpr int kMaxColumns = 100'000;

// One CSV or Parquet file. Whatever is wrong with it is InvalidArgument, with
// the file's name.
class TableFile {
 public:
  // Parquet is known by its first bytes; anything else is read as CSV.
  static absl::StatusOr<std::unique_ptr<TableFile>> Open(
      const std::string& path, const v1::CsvOptions& csv);
  virtual ~TableFile() = default;

  const std::vector<std::string>& columns() const { return columns_; }

  // The index of each named column. The error lists the columns that exist.
  absl::StatusOr<std::vector<int>> Find(
      absl::Span<const std::string> names) const;

  // Visits every row in order, with the given columns, of which none repeats.
  virtual absl::Status Scan(const std::vector<int>& columns,
                            BatchVisitor visit) = 0;

  // Whether the column is the row index that pandas or R wrote along. In a
  // sorted file it would give the label away.
  virtual bool IsRowIndex(const std::string& column) const {
    return column == "Unnamed: 0" || column.starts_with("__index_level_");
  }

  virtual bool HasHeader() const { return true; }
  // The names in a header that data.csv.columns replaces, or nothing.
  virtual std::vector<std::string> RenamedHeader() const { return {}; }

  // A CSV file's own, and a comma for any other.
  virtual char Delimiter() const { return ','; }
  virtual bool HasDecimalComma() const { return false; }

 protected:
  TableFile(std::string path, std::vector<std::string> columns)
      : path_(std::move(path)), columns_(std::move(columns)) {}

  const std::string& path() const { return path_; }

  // A guess at why the columns are not the expected ones, to end a message.
  virtual std::string MissingColumnHint() const { return ""; }

 private:
  const std::string path_;
  const std::vector<std::string> columns_;
};

}  // namespace lockstep
