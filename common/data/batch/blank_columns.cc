#include "common/data/batch/blank_columns.h"

#include <memory>

#include "arrow/array.h"
#include "arrow/record_batch.h"

namespace lockstep {

Batch OnlyOrBlank(const Batch& batch, const std::vector<int>& columns) {
  const int blank = batch.values()->num_columns();
  std::vector<int> places = columns;
  for (int& place : places) {
    if (place == kBlankColumn) place = blank;
  }
  return batch
      .With(*batch.values()->AddColumn(
          blank, "", std::make_shared<arrow::NullArray>(batch.rows())))
      .Only(places);
}

}  // namespace lockstep
