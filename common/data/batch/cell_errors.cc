#include "common/data/batch/cell_errors.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "common/base/messages.h"
#include "common/data/cells/cell.h"
#include "common/data/cells/date_parser.h"
#include "common/data/cells/list_text.h"

namespace lockstep {

absl::Status NotANumberError(std::string_view place, std::string_view text,
                             std::string_view other_fix) {
  if (const auto number = ParseFormattedNumber(text, /*decimal_comma=*/false);
      number && number->doubtful) {
    return BadInput(
        R"(%s: the comma in %s may group thousands or be a decimal mark; set data.csv.decimal: "." if it is the first, and "," if it is the second)",
        place, Quoted(text));
  }
  if (absl::StrContains(text, ',') &&
      CellSyntax{.decimal_comma = true}.Parse(text).IsNumber()) {
    return BadInput(
        R"(%s: %s is not a number; if its comma is a decimal mark, set data.csv.decimal: ",")",
        place, Quoted(text));
  }
  if (const auto number = ParseFormattedNumber(text, /*decimal_comma=*/true);
      number && number->doubtful) {
    return BadInput(
        R"(%s: %s has a point, but other numbers have decimal commas; set data.csv.decimal: "," if it groups thousands, and else write numbers one way)",
        place, Quoted(text));
  }
  if (CellSyntax().Parse(text).IsNumber()) {
    return BadInput(
        R"(%s: %s has a point, but data.csv.decimal is ","; write numbers one way)",
        place, Quoted(text));
  }
  if (IsFormattedNumber(text)) {
    return BadInput(
        "%s: %s is not a number as lockstep reads them; write it like "
        "-1234.5%s%s",
        place, Quoted(text), other_fix.empty() ? "" : ", or ", other_fix);
  }
  if (const auto items = ParseListText(text); items && !items->empty()) {
    return BadInput(
        "%s: %s is a list, and no number; keep arrays in a Parquet file, or "
        "give each value a column",
        place, Quoted(text));
  }
  double huge = 0;
  return BadInput(
      "%s: %s is %s; correct it, %slist it under data.csv.missing%s%s", place,
      Quoted(text),
      absl::SimpleAtod(text, &huge) ? "not a finite float32 number"
                                    : "not a number",
      other_fix.empty() ? "or " : "", other_fix.empty() ? "" : ", or ",
      other_fix);
}

absl::Status NotADateError(std::string_view place, std::string_view text,
                           std::optional<v1::DateOrder> order) {
  if (ParseTimestamp(text, v1::DAY_FIRST) ||
      ParseTimestamp(text, v1::MONTH_FIRST)) {
    return BadInput(
        "%s: the date %s %s; write all dates one way, and set "
        "data.csv.date_order to day_first, month_first or year_first",
        place, Quoted(text),
        order ? "is not " + OrderName(*order) : "needs an order");
  }
  return BadInput(
      "%s: %s is not a date or a time; write it like 2026-03-01 14:05, list it "
      "under data.csv.missing, or name the column under data.categorical",
      place, Quoted(text));
}

template <typename Number>
absl::Status CheckIds(absl::Span<const Number> numbers, int64_t limit,
                      absl::FunctionRef<std::string(size_t)> place_of) {
  for (size_t i = 0; limit > 0 && i < numbers.size(); ++i) {
    if (std::isnan(numbers[i]) || (numbers[i] >= 0 && numbers[i] < limit &&
                                   numbers[i] == std::trunc(numbers[i])))
      continue;
    return BadInput(
        "%s: %g is no id for the embedding, whose input_dim allows whole "
        "numbers from 0 to %d",
        place_of(i), numbers[i], limit - 1);
  }
  return absl::OkStatus();
}

template absl::Status CheckIds(absl::Span<const float>, int64_t,
                               absl::FunctionRef<std::string(size_t)>);
template absl::Status CheckIds(absl::Span<const double>, int64_t,
                               absl::FunctionRef<std::string(size_t)>);

absl::Status ShapeError(std::string_view place, const Shape& shape,
                        const Shape& others) {
  return BadInput(
      "%s: has the shape %s where other rows have %s; pad or resize them all "
      "to one shape, or list the column under data.ignore",
      place, ShapeText(shape), ShapeText(others));
}

}  // namespace lockstep
