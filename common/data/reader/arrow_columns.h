// The columns of a table that has an Arrow schema, be it in a Parquet file, an
// Arrow file, JSON or memory. A struct's fields are columns too, named like
// address.city, and they follow the struct itself.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/data/batch/batch.h"
#include "common/data/batch/file_cells.h"

namespace arrow {
class Schema;
}

namespace lockstep {

class ArrowColumns {
 public:
  struct Column {
    std::shared_ptr<arrow::Field> field;
    // Its index in the schema, and then in each struct down to it.
    std::vector<int> path;
    // The column of the struct that it is a field of, or -1.
    int parent = -1;
  };

  explicit ArrowColumns(const arrow::Schema& schema);

  const Column& operator[](int column) const { return columns_[column]; }
  const std::vector<std::string>& names() const { return names_; }
  std::vector<int> Parents() const;

  ColumnType TypeOf(int column) const;
  FileForm FileFormOf(int column) const;
  bool IsAllNull(int column) const;
  // How cells are read under the options `csv`, and the schema's types.
  CellSyntax Syntax(const v1::CsvOptions& csv) const;

  // The schema's fields that hold the `wanted` columns, which are ascending.
  std::vector<int> Roots(const std::vector<int>& wanted) const;
  // Picks those columns from `rows`, which has just their Roots(). A struct
  // there may lack the fields that are not wanted.
  std::shared_ptr<arrow::RecordBatch> Pick(
      const arrow::RecordBatch& rows, const std::vector<int>& wanted) const;

 private:
  std::vector<Column> columns_;
  std::vector<std::string> names_;
};

}  // namespace lockstep
