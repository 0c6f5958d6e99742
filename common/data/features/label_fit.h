// What the first pass learns of one column of labels that are numbers: their
// shape, and the statistics that all their entries share.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/data/features/labels.h"
#include "common/data/statistics/number_summary.h"

namespace lockstep {

// Not thread-safe.
class LabelFit {
 public:
  // `values` were read from those `rows` of the batch. Rows for which `trains`
  // is false are checked, and change no statistics.
  absl::Status Add(const Batch& batch, Rows rows, const LabelValues& values,
                   absl::FunctionRef<bool(int)> trains);
  void Save(v1::ColumnSums& sums) const;
  // Takes sums in the order of their rows.
  absl::Status Merge(const v1::ColumnSums& sums);

  // Empty for single numbers.
  const Shape& shape() const { return shape_; }
  const NumberSummary& summary() const { return summary_; }

 private:
  // The first shape becomes the column's, and any other is an error.
  absl::Status NoteShape(const Shape& shape, const std::string& cell_name);

  Shape shape_;
  std::string first_cell_;  // Where that shape was seen, or empty.
  NumberSummary summary_;
};

}  // namespace lockstep
