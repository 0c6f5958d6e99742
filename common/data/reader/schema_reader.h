// What the readers of all the formats that have an Arrow schema share.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "common/data/reader/arrow_columns.h"
#include "common/data/reader/table_reader.h"

namespace lockstep {

class SchemaReader : public TableReader {
 public:
  ColumnType TypeOf(int column) const override {
    return arrow_columns_.TypeOf(column);
  }
  FileForm FileFormOf(int column) const override {
    return arrow_columns_.FileFormOf(column);
  }
  bool IsAllNull(int column) const override {
    return arrow_columns_.IsAllNull(column);
  }

 protected:
  // Of `csv`, the options for missing values and dates apply.
  SchemaReader(v1::DataFile file, ArrowColumns columns,
               const v1::CsvOptions& csv, TextFormat text_format = {})
      : TableReader(std::move(file), columns.names(), std::move(text_format),
                    columns.Parents()),
        arrow_columns_(std::move(columns)),
        syntax_(arrow_columns_.Syntax(csv)) {}

  const ArrowColumns& arrow_columns() const { return arrow_columns_; }
  CellSyntax& syntax() { return syntax_; }

  // The `wanted` columns of `rows`, which are as in ArrowColumns::Pick().
  Batch BatchOf(const arrow::RecordBatch& rows, const std::vector<int>& wanted,
                int64_t first_row) const {
    return {arrow_columns_.Pick(rows, wanted), path(), first_row, syntax_};
  }

  // Visits them in batches that are small enough to decode in the cache.
  absl::Status VisitSlices(const arrow::RecordBatch& rows,
                           const std::vector<int>& wanted, int64_t first_row,
                           BatchVisitor visit) const {
    Batch whole = BatchOf(rows, wanted, first_row);
    if (whole.rows() > 0 && whole.rows() <= kBatchRows) return visit(whole);
    for (int64_t begin = 0; begin < whole.rows(); begin += kBatchRows) {
      Batch slice = whole.Slice(begin, kBatchRows);
      if (absl::Status status = visit(slice); !status.ok()) return status;
    }
    return absl::OkStatus();
  }

  // The most rows in a batch.
  static constexpr int64_t kBatchRows = 1 << 13;

 private:
  const ArrowColumns arrow_columns_;
  CellSyntax syntax_;
};

}  // namespace lockstep
