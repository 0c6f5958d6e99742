#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/data/batch.h"
#include "common/kernels/random.h"
#include "proto/job.pb.h"

namespace lockstep {

// The most values (rows times encoded width) in a job's data: 1 GiB of floats.
inline constexpr int64_t kMaxDataValues = int64_t{1} << 28;

absl::Status CheckDataSize(int64_t rows, int64_t width);

// Long reads ask this between batches, and give up with Cancelled on true.
using Interrupted = std::function<bool()>;

// Files that are read one after the other as one table.
struct DataSet {
  std::vector<std::string> files;
  v1::CsvOptions csv;
  Interrupted interrupted;

  // Every file must have the `columns`, in any order.
  absl::Status Scan(absl::Span<const std::string> columns,
                    BatchVisitor visit) const;
};

// Which of the labelled rows of data.train are set aside for validation: a
// seeded choice of the nearest whole number of them.
class ValidationSplit {
 public:
  ValidationSplit(const v1::JobSpec& job, int64_t rows);

  int64_t validation_rows() const { return validation_rows_; }
  bool IsValidation(int64_t row) const {
    return validation_rows_ > 0 &&
           random_.Permute(row, rows_) < validation_rows_;
  }

 private:
  Random random_;
  uint64_t rows_;
  uint64_t validation_rows_;
};

// For rows that a second pass finds, and the first did not.
absl::Status DataChangedError();

}  // namespace lockstep
