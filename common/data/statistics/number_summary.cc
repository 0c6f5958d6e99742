#include "common/data/statistics/number_summary.h"

#include "common/base/messages.h"

namespace lockstep {

void NumberSummary::AddTraining(
    absl::Span<const double> numbers, const PlacedTexts& units,
    absl::FunctionRef<std::string(size_t)> cell_name) {
  statistics_.Add(numbers);
  units_.Note(units);
  for (size_t i = 0; i < numbers.size(); ++i)
    missing_codes_.Add(numbers[i], [&] { return cell_name(i); });
}

void NumberSummary::Save(v1::ColumnSums& sums) const {
  *sums.add_numbers() = statistics_.Sums();
  *sums.add_missing_codes() = missing_codes_.Sums();
  units_.Save(*sums.mutable_units());
}

absl::Status NumberSummary::Merge(const v1::ColumnSums& sums) {
  if (sums.numbers_size() != 1 || sums.missing_codes_size() != 1)
    return MismatchedResultError();
  statistics_.Merge(sums.numbers(0));
  missing_codes_.Merge(sums.missing_codes(0));
  units_.Merge(sums.units());
  return absl::OkStatus();
}

absl::Status NumberSummary::Check(const v1::CsvOptions& csv) const {
  const auto& units = units_.entries();
  for (size_t later = 1; later < units.size(); ++later) {
    for (size_t first = 0; first < later; ++first) {
      const std::string& a = units[first].name;
      const std::string& b = units[later].name;
      // A number without a unit may well be in the column's currency. Beside
      // percentages it is in doubt, as 0.45 may mean 45%.
      if ((a.empty() || b.empty()) && a + b != "%") continue;
      return BadInput(
          "%s: has %s, but %s has %s; write the whole column in one unit",
          units[later].place, b.empty() ? "no unit" : Quoted(b),
          units[first].place, a.empty() ? "none" : Quoted(a));
    }
  }
  return missing_codes_.Check(csv);
}

absl::Status MismatchedResultError() {
  return absl::InternalError(
      "a worker's result of the first pass does not fit its task");
}

}  // namespace lockstep
