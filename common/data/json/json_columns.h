// Turns rows of JSON into Arrow columns, whose types follow from a survey of
// all the rows (json_fields.h). An object becomes a struct, and a key whose
// values are of several kinds becomes text that is read as in a CSV file.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "common/data/reader/arrow_columns.h"
#include "nlohmann/json_fwd.hpp"
#include "proto/plan.pb.h"

namespace lockstep {

std::shared_ptr<arrow::Schema> SchemaOfJson(const v1::JsonField& row);

// Takes back what `syntax` declares of the columns with several kinds, so that
// "NA" among numbers is a missing value.
void UndeclareMixed(const v1::JsonField& row, const ArrowColumns& columns,
                    CellSyntax& syntax);

// Not thread-safe. `row` must outlive it.
class JsonBatchBuilder {
 public:
  // It keeps only the keys `roots`, which are indices of the fields of `row`.
  JsonBatchBuilder(const v1::JsonField& row, const std::vector<int>& roots);
  ~JsonBatchBuilder();

  // Returns false for a row that the survey cannot have seen, or that would
  // bring a column past 2 GiB.
  [[nodiscard]] bool Add(const nlohmann::json& row);
  int64_t rows() const { return rows_; }
  // Returns the rows since the last call.
  std::shared_ptr<arrow::RecordBatch> Finish();

 private:
  class Column;

  std::vector<Column> columns_;
  std::shared_ptr<arrow::Schema> schema_;
  int64_t rows_ = 0;
};

}  // namespace lockstep
