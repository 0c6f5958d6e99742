#include "common/data/batch/number_decoder.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "arrow/array.h"
#include "arrow/compute/cast.h"
#include "common/data/batch/cell_errors.h"
#include "common/data/cells/boolean_parser.h"

namespace lockstep {
namespace {

// An unchecked cast of a numeric column cannot fail.
std::shared_ptr<arrow::Array> ToDoubles(const arrow::Array& column) {
  return *arrow::compute::Cast(column, arrow::float64(),
                               arrow::compute::CastOptions::Unsafe());
}

template <typename Array>
void Gather(const arrow::Array& column, Rows rows,
            std::vector<double>& numbers) {
  const auto* const values = static_cast<const Array&>(column).raw_values();
  for (size_t i = 0; i < rows.size(); ++i) numbers[i] = values[rows[i]];
  for (size_t i = 0; column.null_count() > 0 && i < rows.size(); ++i) {
    if (column.IsNull(rows[i])) numbers[i] = NAN;
  }
}

}  // namespace

template <typename Number>
std::optional<size_t> MarkMissing(const CellSyntax& syntax,
                                  std::vector<Number>& numbers) {
  for (const float marker : syntax.missing_numbers) {
    std::ranges::replace_if(
        numbers, [&](float number) { return number == marker; }, NAN);
  }
  const auto is_infinite = [](float number) {
    return std::abs(number) == INFINITY;
  };
  // Counting has no early exit, so the compiler can vectorize it.
  if (std::ranges::count_if(numbers, is_infinite) == 0) return std::nullopt;
  return std::ranges::find_if(numbers, is_infinite) - numbers.begin();
}

template std::optional<size_t> MarkMissing(const CellSyntax&,
                                           std::vector<float>&);
template std::optional<size_t> MarkMissing(const CellSyntax&,
                                           std::vector<double>&);

absl::StatusOr<absl::Span<const double>> NumberDecoder::Decode(
    const ColumnView& column, Rows rows, std::string_view other_fix,
    CellDecoder& cells) {
  const arrow::Array& array = *column.values;
  numbers_.resize(rows.size());
  units_ = {};
  if (arrow::is_numeric(array.type_id())) {
    if (array.type_id() == arrow::Type::FLOAT) {
      Gather<arrow::FloatArray>(array, rows, numbers_);
    } else if (array.type_id() == arrow::Type::DOUBLE) {
      Gather<arrow::DoubleArray>(array, rows, numbers_);
    } else if (array.type_id() == arrow::Type::INT64) {
      Gather<arrow::Int64Array>(array, rows, numbers_);
    } else {
      Gather<arrow::DoubleArray>(*ToDoubles(array), rows, numbers_);
    }
    // A column with an infinity is parsed as text after all. There, "inf" may
    // be listed as a missing value, and if it is not, the error can quote it.
    if (!MarkMissing(column.syntax, numbers_)) {
      const auto first = std::ranges::find_if(
          numbers_, [](double number) { return std::abs(number) > 0; });
      if (first != numbers_.end()) {
        units_.Note(
            "", [&] { return column.Place(rows[first - numbers_.begin()]); });
      }
      return numbers_;
    }
  }
  ABSL_ASSIGN_OR_RETURN(const auto parsed,
                        cells.Cells(column, /*typed=*/false));
  for (size_t i = 0; i < rows.size(); ++i) {
    const Cell& cell = parsed[rows[i]];
    numbers_[i] = cell.number;
    if (cell.IsNumber() && cell.number != 0)
      units_.Note(cell.unit, [&] { return column.Place(rows[i]); });
    if (!cell.IsWord()) continue;
    const std::optional<bool> truth = ParseBoolean(cell.text);
    if (!truth)
      return NotANumberError(column.Place(rows[i]), cell.text, other_fix);
    numbers_[i] = *truth ? 1 : 0;
  }
  return numbers_;
}

}  // namespace lockstep
