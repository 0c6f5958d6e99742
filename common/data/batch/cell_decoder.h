// Decodes a column of single values, of any Arrow type, into Cells. It goes by
// way of their text, so that a value reads the same from Parquet as from CSV.
#pragma once

#include <forward_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/batch/column_view.h"

namespace lockstep {

// It owns the text that its results point into, so they last until its next
// call. Both calls fail for a column of arrays, structs or bytes that are not
// UTF-8.
class CellDecoder {
 public:
  // Gives a cell for each row, with its text in the canonical spelling. In a
  // `typed` column, words such as NA are values and do not mark a missing one.
  absl::StatusOr<absl::Span<const Cell>> Cells(const ColumnView& column,
                                               bool typed);

  // Gives only the texts, and leaves all but plain numbers as they were
  // written.
  absl::StatusOr<std::vector<std::string_view>> Texts(const ColumnView& column,
                                                      bool typed);

 private:
  std::shared_ptr<arrow::Array> texts_;
  // The canonical spellings that differ from `texts_`. A list never moves them.
  std::forward_list<std::string> respelled_;
  std::vector<Cell> cells_;
};

}  // namespace lockstep
