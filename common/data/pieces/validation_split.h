#pragma once

#include <cmath>
#include <cstdint>

#include "common/base/random.h"
#include "proto/job.pb.h"

namespace lockstep {

// Which of the labelled rows of data.train are set aside for validation: a
// seeded choice of the nearest whole number of them, or the last ones, counted
// as Keras does. Windows have their own rule.
class ValidationSplit {
 public:
  ValidationSplit(const v1::JobSpec& job, int64_t rows)
      : random_(job.seed(), Random::kValidationSplit),
        rows_(rows),
        last_(job.data().validation_rows() == v1::DataSpec::ROWS_LAST) {
    const double share =
        job.data().has_window() ? 0 : job.data().validation_split();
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
