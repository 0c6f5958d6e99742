#include "common/data/features/label_fit.h"

#include <cmath>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"

namespace lockstep {

absl::Status LabelFit::Add(const Batch& batch, Rows rows,
                           const LabelValues& values,
                           absl::FunctionRef<bool(int)> trains) {
  if (rows.empty()) return absl::OkStatus();
  const size_t width = ElementCount(values.shape);
  const auto cell_name = [&](size_t at) {
    return batch.Place(rows[at / width], values.column);
  };
  ABSL_RETURN_IF_ERROR(NoteShape(values.shape, cell_name(0)));
  std::vector<double> numbers = values.numbers;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (trains(rows[i])) continue;
    for (size_t at = i * width; at < (i + 1) * width; ++at) {
      // The NaN keeps it out of the statistics.
      summary_.AddValidation(std::exchange(numbers[at], NAN),
                             [&] { return cell_name(at); });
    }
  }
  summary_.AddTraining(numbers, values.units, cell_name);
  return absl::OkStatus();
}

void LabelFit::Save(v1::ColumnSums& sums) const {
  summary_.Save(sums);
  sums.mutable_shape()->Add(shape_.begin(), shape_.end());
  sums.set_shape_place(first_cell_);
}

absl::Status LabelFit::Merge(const v1::ColumnSums& sums) {
  if (!sums.shape_place().empty()) {
    ABSL_RETURN_IF_ERROR(NoteShape({sums.shape().begin(), sums.shape().end()},
                                   sums.shape_place()));
  }
  return summary_.Merge(sums);
}

absl::Status LabelFit::NoteShape(const Shape& shape,
                                 const std::string& cell_name) {
  if (first_cell_.empty()) {
    shape_ = shape;
    first_cell_ = cell_name;
  }
  return shape == shape_ ? absl::OkStatus()
                         : LabelShapeError(cell_name, shape, shape_);
}

}  // namespace lockstep
