#include "common/data/features/column_evidence.h"

#include <algorithm>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"
#include "common/data/cells/time_zone.h"
#include "common/data/features/local_time.h"

namespace lockstep {
namespace {

constexpr int kEnough = 16;
constexpr v1::DateOrder kOrders[] = {v1::DAY_FIRST, v1::MONTH_FIRST,
                                     v1::YEAR_FIRST};

// A number and then a unit, as in 12.5 kg, or after a currency, as in EUR
// 12,50.
bool IsQuantity(std::string_view word) {
  const size_t first = word.find_first_of("0123456789");
  if (first == std::string_view::npos) return false;
  const std::string_view before = word.substr(0, first);
  const std::string_view number =
      word.substr(first, word.find_last_of("0123456789") + 1 - first);
  if (number.find_first_not_of("0123456789,.") != std::string_view::npos)
    return false;
  return before.empty() || before == "-" || before == "+" ||
         (before.size() <= 4 &&
          (before.ends_with(' ') || before.ends_with('$')) &&
          number.find_first_of(",.") != std::string_view::npos);
}

template <typename List, typename Value>
void NoteDistinct(List& seen, Value value) {
  if (seen.size() < kEnough && std::ranges::find(seen, value) == seen.end())
    *seen.Add() = value;
}

// Returns it, if it can be read in any way.
std::optional<Timestamp> NoteDate(const Batch& batch, int row, int column,
                                  std::string_view word,
                                  v1::ColumnEvidence& evidence) {
  std::optional<Timestamp> moment = ParseTimestamp(word, std::nullopt);
  if (!moment && !StartsWithDate(word)) return std::nullopt;
  evidence.set_dates(evidence.dates() + 1);
  if (moment) return moment;
  // Midnight may as well stand in for a missing date.
  evidence.set_dotted_times(
      evidence.dotted_times() +
      (ParseDottedTime(word).value_or(Timestamp()).second > 0));
  evidence.mutable_dates_by_order()->resize(std::size(kOrders));
  for (int i = 0; i < std::ssize(kOrders); ++i) {
    if (const auto ordered = ParseTimestamp(word, kOrders[i])) {
      ++(*evidence.mutable_dates_by_order())[i];
      moment = ordered;
    }
  }
  if (moment && !evidence.has_unordered_date()) {
    evidence.set_unordered_date(
        absl::StrCat(batch.Place(row, column), ": ", Quoted(word)));
  }
  return moment;
}

void NoteTypedNumber(const Batch& batch, int row, int column,
                     std::string_view text, v1::ColumnEvidence& evidence) {
  evidence.set_typed_numbers(evidence.typed_numbers() + 1);
  if (evidence.has_typed_amount() ||
      std::ranges::all_of(text, absl::ascii_isdigit))
    return;
  evidence.mutable_typed_amount()->set_name(text);
  evidence.mutable_typed_amount()->set_place(batch.Place(row, column));
}

bool AreDates(const v1::ColumnEvidence& evidence) {
  const auto& words = evidence.distinct_words();
  // The second holds where most rows have a stand-in, such as 0000-00-00.
  return 2 * evidence.dates() > evidence.words() + evidence.numbers() ||
         (evidence.numbers() == 0 &&
          2 * std::ranges::count_if(words, StartsWithDate) > words.size());
}

absl::Status ChooseOrder(const v1::ColumnEvidence& evidence,
                         const v1::CsvOptions& csv, v1::Calendar& calendar) {
  if (evidence.dotted_times() > 0 &&
      evidence.dotted_times() > std::ranges::max(evidence.dates_by_order())) {
    calendar.set_dotted_times(true);
    return absl::OkStatus();
  }
  if (csv.has_date_order()) calendar.set_order(csv.date_order());
  if (csv.has_date_order() || !evidence.has_unordered_date())
    return absl::OkStatus();
  // If none fits every date, encoding will name one that the best does not.
  const int64_t most = std::ranges::max(evidence.dates_by_order());
  std::vector<std::string> best;
  for (int i = 0; i < std::ssize(kOrders); ++i) {
    if (evidence.dates_by_order(i) != most) continue;
    best.push_back(OrderName(kOrders[i]));
    calendar.set_order(kOrders[i]);
  }
  if (best.size() == 1) return absl::OkStatus();
  return BadInput(
      "%s is a date, and the column does not show which part is the day and "
      "which the month; set data.csv.date_order to %s, or name the column "
      "under "
      "data.categorical",
      evidence.unordered_date(), absl::StrJoin(best, " or "));
}

bool AreCategories(const v1::ColumnEvidence& evidence) {
  // "36 months" and "60 months" are categories, but many such are measurements.
  const int64_t disguised =
      evidence.distinct_words_size() == kEnough
          ? std::max(evidence.near_numbers(), evidence.quantities())
          : evidence.near_numbers();
  return evidence.words() - disguised > evidence.numbers() + disguised &&
         evidence.distinct_words_size() >= evidence.distinct_numbers_size();
}

// As when one file has true and false, and another 1 and 0.
bool AreMixedFlags(const v1::ColumnEvidence& evidence) {
  return evidence.numbers() > 0 &&
         std::ranges::all_of(
             evidence.distinct_numbers(),
             [](double number) { return number == 0 || number == 1; }) &&
         std::ranges::all_of(evidence.distinct_words(),
                             [](std::string_view word) {
                               return CategoryKey(word) == "true" ||
                                      CategoryKey(word) == "false";
                             });
}

// Strings of digits are codes. Many strings like 12.50 are neither plainly
// codes nor plainly numbers.
absl::Status CheckTypedNumbers(const std::string& column,
                               const v1::ColumnEvidence& evidence,
                               std::vector<std::string>& notes) {
  if (evidence.numbers() < evidence.words()) return absl::OkStatus();
  if (evidence.has_typed_amount() &&
      evidence.distinct_numbers_size() == kEnough) {
    return BadInput(
        "%s: %s is stored as a string, but the column looks like amounts; name "
        "it under data.numeric, or under data.categorical",
        evidence.typed_amount().place(),
        Quoted(evidence.typed_amount().name()));
  }
  notes.push_back(absl::StrFormat(
      "the column %s is stored as strings, so its numbers are categories; if "
      "they are amounts, name it under data.numeric",
      Quoted(column)));
  return absl::OkStatus();
}

}  // namespace

absl::Status AddEvidence(Batch& batch, int column, Rows rows,
                         v1::ColumnEvidence& evidence) {
  if (batch.TypeOf(column) == ColumnType::kArray) {
    evidence.set_vectors(true);
    return absl::OkStatus();
  }
  PlacedTexts zones;
  zones.Merge(evidence.zones());
  if (batch.TypeOf(column) == ColumnType::kTimestamp) {
    evidence.set_moments(true);
    ABSL_ASSIGN_OR_RETURN(const auto moments,
                          batch.Timestamps(column, rows, {}));
    const auto first = std::ranges::find_if(
        moments, [](const Timestamp& each) { return each.second.has_value(); });
    if (first != moments.end()) {
      zones.Note(batch.ZoneOf(column), [&] {
        return batch.Place(rows[first - moments.begin()], column);
      });
    }
    zones.Save(*evidence.mutable_zones());
    return absl::OkStatus();
  }
  if (batch.IsCategorical(column)) evidence.set_categories(true);
  const bool typed = batch.IsTyped(column);
  ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column));
  for (const int row : rows) {
    const Cell& cell = cells[row];
    const auto place = [&] { return batch.Place(row, column); };
    if (cell.IsNumber()) {
      evidence.set_numbers(evidence.numbers() + 1);
      NoteDistinct(*evidence.mutable_distinct_numbers(), cell.number);
      if (typed) NoteTypedNumber(batch, row, column, cell.text, evidence);
    } else if (cell.IsWord()) {
      if (evidence.words() == 0) evidence.set_first_word_place(place());
      evidence.set_words(evidence.words() + 1);
      evidence.set_near_numbers(evidence.near_numbers() +
                                IsFormattedNumber(cell.text));
      evidence.set_quantities(evidence.quantities() + IsQuantity(cell.text));
      NoteDistinct(*evidence.mutable_distinct_words(),
                   cell.text.substr(0, 200));
      if (const auto moment = NoteDate(batch, row, column, cell.text, evidence))
        zones.Note(moment->offset ? OffsetName(*moment->offset) : "", place);
    }
  }
  zones.Save(*evidence.mutable_zones());
  return absl::OkStatus();
}

void MergeEvidence(const v1::ColumnEvidence& later,
                   v1::ColumnEvidence& evidence) {
  if (evidence.words() == 0)
    evidence.set_first_word_place(later.first_word_place());
  if (!evidence.has_unordered_date() && later.has_unordered_date())
    evidence.set_unordered_date(later.unordered_date());
  if (!evidence.has_typed_amount() && later.has_typed_amount())
    *evidence.mutable_typed_amount() = later.typed_amount();
  PlacedTexts zones;
  zones.Merge(evidence.zones());
  zones.Merge(later.zones());
  zones.Save(*evidence.mutable_zones());
  evidence.set_categories(evidence.categories() || later.categories());
  evidence.set_typed_numbers(evidence.typed_numbers() + later.typed_numbers());
  evidence.set_dotted_times(evidence.dotted_times() + later.dotted_times());
  evidence.set_vectors(evidence.vectors() || later.vectors());
  evidence.set_moments(evidence.moments() || later.moments());
  evidence.set_numbers(evidence.numbers() + later.numbers());
  evidence.set_words(evidence.words() + later.words());
  evidence.set_near_numbers(evidence.near_numbers() + later.near_numbers());
  evidence.set_quantities(evidence.quantities() + later.quantities());
  evidence.set_dates(evidence.dates() + later.dates());
  evidence.mutable_dates_by_order()->resize(std::size(kOrders));
  for (int i = 0; i < later.dates_by_order_size(); ++i)
    (*evidence.mutable_dates_by_order())[i] += later.dates_by_order(i);
  for (const double number : later.distinct_numbers())
    NoteDistinct(*evidence.mutable_distinct_numbers(), number);
  for (const std::string_view word : later.distinct_words())
    NoteDistinct(*evidence.mutable_distinct_words(), word);
}

absl::StatusOr<v1::Feature> DecideFeature(const std::string& column,
                                          const v1::ColumnEvidence& evidence,
                                          const v1::CsvOptions& csv) {
  v1::Feature feature;
  feature.set_column(column);
  if (evidence.vectors()) {
    feature.mutable_vector();
  } else if (evidence.moments() || AreDates(evidence)) {
    ABSL_RETURN_IF_ERROR(
        ChooseOrder(evidence, csv, *feature.mutable_calendar()));
  } else if (evidence.words() == 0 || AreMixedFlags(evidence)) {
    feature.mutable_number();
  } else if (AreCategories(evidence)) {
    feature.mutable_categories();
  } else {
    return NotANumberError(evidence.first_word_place(),
                           evidence.distinct_words(0),
                           "name the column under data.categorical");
  }
  return feature;
}

absl::StatusOr<v1::Feature> ChooseFeature(const std::string& column,
                                          const v1::ColumnEvidence& evidence,
                                          const v1::DataSpec& spec,
                                          std::vector<std::string>& notes) {
  const auto is_under = [&](const auto& list) {
    return std::ranges::count(list, column) > 0;
  };
  v1::Feature feature;
  feature.set_column(column);
  if (is_under(spec.numeric()) && !evidence.vectors()) {
    feature.mutable_number();
  } else if (is_under(spec.spreadsheet_dates())) {
    feature.mutable_calendar()->set_spreadsheet(true);
    ABSL_RETURN_IF_ERROR(
        ChooseOrder(evidence, spec.csv(), *feature.mutable_calendar()));
  } else if (is_under(spec.categorical()) || evidence.categories()) {
    feature.mutable_categories();
  } else if (evidence.typed_numbers() > 0 && !evidence.moments() &&
             !AreDates(evidence)) {
    ABSL_RETURN_IF_ERROR(CheckTypedNumbers(column, evidence, notes));
    feature.mutable_categories();
  } else {
    ABSL_ASSIGN_OR_RETURN(feature, DecideFeature(column, evidence, spec.csv()));
  }
  if (feature.has_calendar())
    ABSL_RETURN_IF_ERROR(ChooseClock(evidence, spec, feature, notes));
  return feature;
}

}  // namespace lockstep
