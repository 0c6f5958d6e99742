// Which of the labelled rows of data.train are set aside by
// data.validation_split. Any row can be asked about by itself, so workers agree
// without a list.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/base/random.h"
#include "common/data/batch/id_cells.h"
#include "common/data/columns/column_kind.h"
#include "common/data/spec/data_config.h"

namespace lockstep {

// With a cut, the rows whose key is at or past it. Otherwise a seeded choice of
// the nearest whole number of rows, or else the last rows, counted as Keras
// does. It sets none aside for time series, which have their own rule in
// series/windows.h. The cut must outlive it. Not thread-safe.
class ValidationSplit {
 public:
  ValidationSplit(const DataConfig& config, int64_t rows,
                  const v1::SplitCut& cut);

  // Only without a cut is this known before the rows are read.
  int64_t validation_rows() const { return validation_rows_; }

  // Reads the keys of the next batch, which starts with the `columns` from
  // AddSplitColumn(). Fails for a row without one.
  absl::Status Read(Batch& batch, const std::vector<std::string>& columns);
  const std::vector<SortKey>& keys() const { return keys_; }

  // For that batch's `row`, which has `labelled` such rows before it in the
  // data set. A file that has changed may have rows past the end.
  bool IsValidation(uint64_t labelled, int row) const {
    if (cut_.has_column())
      return keys_[row] >= SortKey(cut_.whole(), cut_.fraction());
    return validation_rows_ > 0 && labelled < rows_ &&
           (last_ ? rows_ - 1 - labelled : random_.Permute(labelled, rows_)) <
               validation_rows_;
  }

 private:
  absl::Status ReadGroups(Batch& batch, int column);

  const v1::SplitCut& cut_;
  Random random_;
  uint64_t rows_;
  bool last_;
  uint64_t validation_rows_;
  IdCells groups_;
  std::vector<SortKey> keys_;
};

// Appends the column that the cut reads, if there is one. It must stay last.
void AddSplitColumn(const v1::SplitCut& cut, std::vector<std::string>& columns);

}  // namespace lockstep
