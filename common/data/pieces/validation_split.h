// Which of the labelled rows of data.train are set aside by
// data.validation_split. Any row can be asked about by itself, so workers agree
// without a list.
#pragma once

#include <cmath>
#include <cstdint>

#include "common/base/random.h"
#include "common/data/spec/data_config.h"

namespace lockstep {

// A seeded choice of the nearest whole number of rows, or else the last rows,
// counted as Keras does. It sets none aside for time series, which have their
// own rule in series/windows.h.
class ValidationSplit {
 public:
  ValidationSplit(const DataConfig& config, int64_t rows)
      : random_(config.seed, Random::kValidationSplit),
        rows_(rows),
        last_(config.spec.validation_rows() == v1::DataSpec::ROWS_LAST) {
    const double share =
        config.spec.has_window() ? 0 : config.spec.validation_split();
    validation_rows_ = last_ ? rows - static_cast<int64_t>(rows * (1 - share))
                             : std::llround(share * rows);
  }

  int64_t validation_rows() const { return validation_rows_; }
  // A file that has changed may have rows past the end.
  bool IsValidation(uint64_t row) const {
    return validation_rows_ > 0 && row < rows_ &&
           (last_ ? rows_ - 1 - row : random_.Permute(row, rows_)) <
               validation_rows_;
  }

 private:
  Random random_;
  uint64_t rows_;
  bool last_;
  uint64_t validation_rows_;
};

}  // namespace lockstep
