#include "common/data/csv/csv_totals.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "common/data/cells/cell.h"

namespace lockstep {
namespace {

// Means, counts and remarks may follow a total.
constexpr size_t kLastRows = 5;
// Fewer terms may add up to the next value by chance.
constexpr int kManyTerms = 10;

bool IsNameOfTotal(std::string_view text) {
  constexpr std::string_view kNames[] = {
      "total",  "totals", "grand total", "sum",   "summe", "gesamt", "totalt",
      "totaal", "totale", "suma",        "summa", "Итого", "合计",   "合計"};
  text = absl::StripSuffix(text, ":");
  return std::ranges::any_of(kNames, [text](std::string_view name) {
    return absl::EqualsIgnoreCase(text, name);
  });
}

// A total often has the thousands marks or the currency that its terms lack.
double AmountOf(std::string_view text, bool decimal_comma) {
  return CellSyntax{.decimal_comma = decimal_comma, .decimal_known = true}
      .Parse(text)
      .number;
}

// Whether it has at least five significant digits.
bool HasFiveDigits(double amount) {
  double rounded = 0;
  return absl::SimpleAtod(absl::StrFormat("%.4g", amount), &rounded) &&
         rounded != amount;
}

}  // namespace

void TotalFinder::Add(const TextRows& rows, int64_t row, int64_t number) {
  Row next = {.number = number};
  for (int column = 0; column < rows.columns(); ++column) {
    const std::string_view text = rows.At(row, column);
    next.amounts.push_back(AmountOf(text, decimal_comma_));
    next.filled.push_back(!text.empty());
    if (std::isnan(next.amounts.back()) && IsNameOfTotal(text))
      next.name = text;
  }
  named_rows_ += next.name.empty() ? 0 : 1;
  if (rows_++ == 0) {
    first_ = std::move(next);
    return;
  }
  last_.push_back(std::move(next));
  if (last_.size() <= kLastRows) return;
  AddUp(last_.front(), middle_);
  last_.pop_front();
}

void TotalFinder::AddUp(const Row& row, Columns& columns) {
  for (size_t i = 0; i < columns.size(); ++i) {
    Column& column = columns[i];
    const double amount = row.amounts[i];
    column.empty += row.filled[i] ? 0 : 1;
    if (std::isnan(amount) || amount == 0) continue;
    column.sum += amount;
    column.absolute_sum += std::abs(amount);
    column.largest = std::max(column.largest, std::abs(amount));
    ++column.terms;
  }
}

bool TotalFinder::MayHaveTotal() const {
  const auto stands_out = [this](const Row& row) {
    for (size_t i = 0; i < middle_.size(); ++i) {
      if (middle_[i].terms > 0 &&
          std::abs(row.amounts[i]) > 2 * middle_[i].largest)
        return true;
    }
    return !row.name.empty();
  };
  return rows_ < 2 * kManyTerms || stands_out(*first_) ||
         std::ranges::any_of(last_, stands_out);
}

TotalFinder::Verdict TotalFinder::Judge(const Row& row, const Columns& others,
                                        bool few_rows_prove) const {
  // The row's numbers other than 0, and how many of them are:
  int numbers = 0;
  int near_sums = 0;     // their column's sum, allowing for rounded terms;
  int likely_sums = 0;   // that, and unlike the column's other values;
  int exact_sums = 0;    // that, to the last digit;
  int certain_sums = 0;  // the sum of too many terms to be chance;
  int half_sums = 0;     // half the sum, as with subtotals among the rows;
  int beyond_sums = 0;   // over the sum, as a total of several files is.
  int64_t max_terms = 0;
  bool lacks_value = false;
  for (size_t i = 0; i < others.size(); ++i)
    lacks_value |= !row.filled[i] && others[i].empty == 0;
  for (size_t i = 0; i < others.size(); ++i) {
    const Column& column = others[i];
    const double amount = row.amounts[i];
    if (std::isnan(amount) || amount == 0) continue;
    const double size = std::abs(amount);
    const auto equals_sum = [&](double value) {
      return std::abs(value - column.sum) <= 1e-9 * column.absolute_sum;
    };
    const bool near = std::abs(amount - column.sum) <= 0.005 * size;
    const bool largest = size > column.largest;
    const bool dwarfs = size > 3 * column.largest;
    const bool exact =
        equals_sum(amount) && column.terms > 2 &&
        (largest || (size < column.largest && HasFiveDigits(amount)));
    const bool many = column.terms >= kManyTerms;
    // In a row like any other, a small round number equals a sum by chance.
    const bool telling =
        !row.name.empty() || lacks_value || dwarfs || HasFiveDigits(amount);
    ++numbers;
    near_sums += near;
    likely_sums += exact || (near && largest);
    exact_sums += exact;
    certain_sums += many && ((exact && telling) || (near && dwarfs));
    half_sums += many && largest && telling && equals_sum(2 * amount);
    beyond_sums +=
        column.terms > 0 && size > column.absolute_sum && (dwarfs || !many);
    max_terms = std::max(max_terms, column.terms);
  }
  if (numbers == 0) return kData;
  // Among very many numbers, one may be a sum by chance.
  if (10 * half_sums >= numbers && certain_sums == 0) return kTotalOfSubtotals;
  if (10 * certain_sums >= numbers) return kTotal;
  const bool many = max_terms >= kManyTerms;
  if (!row.name.empty()) {
    if (likely_sums > 0 || near_sums == numbers) return kTotal;
    // A name that other rows have too is a category.
    if (named_rows_ == 1 && many && beyond_sums > 0) return kTotal;
    if (named_rows_ == 1 && (many || beyond_sums == numbers)) return kDoubtful;
  }
  if (numbers == 1 && !lacks_value) return kData;
  if (few_rows_prove && exact_sums == numbers) return kTotal;
  return many && beyond_sums == numbers ? kDoubtful : kData;
}

absl::StatusOr<bool> TotalFinder::EndsInTotal(const std::string& path) const {
  if (last_.empty()) return false;
  const auto error = [&](const Row& row, std::string_view fault) {
    return BadInput(
        "%s, row %d: %s, or set data.csv.total_row: false if it is data", path,
        row.number, fault);
  };
  Columns above = middle_;
  Columns below_first = middle_;
  AddUp(*first_, above);
  for (const Row& row : last_) {
    const bool is_last = &row == &last_.back();
    const Verdict verdict = Judge(row, above, is_last);
    if (verdict == kTotalOfSubtotals) {
      return error(row,
                   "holds totals, and the rows above add up to twice as much, "
                   "so there are subtotals among them; remove all those rows");
    }
    if (verdict == kTotal && is_last) return true;
    if (verdict == kTotal) {
      return error(row,
                   "holds the totals of the rows above, but is not the last "
                   "row; remove it and the remarks below it");
    }
    if (verdict == kDoubtful && is_last) {
      return error(row,
                   "looks like a row of totals, but the rows above do not add "
                   "up to it; remove it, set data.csv.total_row: true to leave "
                   "out the last row of each file");
    }
    AddUp(row, above);
    AddUp(row, below_first);
  }
  if (Judge(*first_, below_first, /*few_rows_prove=*/false) != kTotal)
    return false;
  return error(*first_, "holds the totals of the rows below; remove it");
}

}  // namespace lockstep
