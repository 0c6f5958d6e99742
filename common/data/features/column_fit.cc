#include "common/data/features/column_fit.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "common/base/messages.h"
#include "common/data/cells/categories.h"
#include "common/data/features/local_time.h"
#include "common/data/paths/limits.h"
#include "common/job/job_rules.h"

namespace lockstep {
namespace {

constexpr std::string_view kFreeTextChoices =
    "list it under data.ignore, or under data.text if it is prose";

// Spreadsheets store a date as a count of days. Nothing proves that a column
// holds such, so a wide range counts only under a name that suggests it.
bool LooksLikeSpreadsheetDates(const std::string& column,
                               const NumberStatistics& numbers) {
  const bool named = std::ranges::any_of(
      std::array{"date", "datum", "day", "time", "week", "month", "fecha",
                 "created", "updated", "born", "birth", "dob"},
      [&](const char* word) {
        return absl::StrContainsIgnoreCase(column, word);
      });
  // From 1927 to 2091, or from 2009 to 2036.
  return numbers.least() >= (named ? 10'000 : 40'000) &&
         numbers.greatest() <= (named ? 70'000 : 50'000);
}

}  // namespace

ColumnFit::ColumnFit(v1::Feature feature, const v1::JobSpec& job)
    : feature_(std::move(feature)),
      spec_(job.data()),
      id_limit_(IdLimit(job)),
      named_categorical_(
          feature_.has_categories() &&
          std::ranges::count(spec_.categorical(), feature_.column()) > 0),
      numbers_(feature_.has_number() || feature_.has_calendar() ? 1 : 0),
      gap_codes_(feature_.has_number() ? 1 : 0) {}

absl::Status ColumnFit::Add(Batch& batch, int column, Rows rows, int training) {
  if (feature_.has_categories())
    return AddCategories(batch, column, rows, training);
  if (feature_.has_calendar())
    return AddTimestamps(batch, column, rows, training);
  if (feature_.has_vector()) return AddArrays(batch, column, rows, training);
  ABSL_ASSIGN_OR_RETURN(const auto numbers, batch.Numbers(column, rows));
  ABSL_RETURN_IF_ERROR(CheckIds(numbers, id_limit_, [&](size_t i) {
    return batch.Place(rows[i], column);
  }));
  AddNumbers(numbers.first(training), batch.units(),
             [&](size_t i) { return batch.Place(rows[i], column); });
  for (size_t i = training; i < numbers.size(); ++i)
    AddSetAside(numbers[i], [&] { return batch.Place(rows[i], column); });
  return absl::OkStatus();
}

void ColumnFit::AddNumbers(absl::Span<const double> numbers,
                           const PlacedTexts& units,
                           absl::FunctionRef<std::string(size_t)> place_of) {
  numbers_[0].Add(numbers);
  values_ = numbers_[0].count();
  units_.Note(units);
  for (size_t i = 0; i < numbers.size(); ++i)
    gap_codes_[0].Add(numbers[i], [&] { return place_of(i); });
}

absl::Status ColumnFit::CheckNumbers() const {
  // A plain number may well be in the column's currency, but 0.45 may be 45%.
  const auto& units = units_.entries();
  for (size_t later = 1; later < units.size(); ++later) {
    for (size_t first = 0; first < later; ++first) {
      const std::string& a = units[first].name;
      const std::string& b = units[later].name;
      if ((a.empty() || b.empty()) && a + b != "%") continue;
      return BadInput(
          "%s: has %s, but %s has %s; write the whole column in one unit",
          units[later].place, b.empty() ? "no unit" : Quoted(b),
          units[first].place, a.empty() ? "none" : Quoted(a));
    }
  }
  for (const GapCodes& codes : gap_codes_)
    ABSL_RETURN_IF_ERROR(codes.Check(spec_.csv()));
  return absl::OkStatus();
}

absl::Status ColumnFit::AddCategories(Batch& batch, int column, Rows rows,
                                      int training) {
  const bool typed = batch.IsTyped(column);
  const bool has_numbers =
      !typed && batch.TypeOf(column) == ColumnType::kNumber;
  ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column));
  for (int i = 0; i < std::ssize(rows); ++i) {
    const std::string_view text = cells[rows[i]].text;
    if (text.empty()) continue;
    if (has_numbers && !named_categorical_) {
      return BadInput(
          "%s: is a number, where other files have text; correct those, or "
          "name the column under data.categorical or data.numeric",
          batch.Place(rows[i], column));
    }
    if (i >= training) continue;
    ++values_;
    categories_.Add(CategoryName(text, typed));
  }
  return CheckCategoryCount();
}

absl::Status ColumnFit::CheckCategoryCount() const {
  if (!categories_.overflows()) return absl::OkStatus();
  return BadInput(
      "data: the column %s has over %s different values or %s bytes of them, "
      "the limit for categories; %s",
      Quoted(feature_.column()), Grouped(kMaxCategories),
      Grouped(kMaxCategoryBytes), kFreeTextChoices);
}

absl::Status ColumnFit::AddTimestamps(Batch& batch, int column, Rows rows,
                                      int training) {
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<Timestamp> moments,
      LocalTimestamps(batch, column, rows, feature_.calendar()));
  for (const Timestamp& moment : absl::MakeSpan(moments).first(training)) {
    if (!moment.second) continue;
    ++values_;
    if (moment.day) numbers_[0].Add(static_cast<float>(*moment.day));
    NoteSecond(*moment.second);
  }
  return absl::OkStatus();
}

void ColumnFit::NoteSecond(int32_t second) {
  if (seconds_.empty() || (seconds_.size() == 1 && seconds_[0] != second))
    seconds_.push_back(second);
}

absl::Status ColumnFit::AddArrays(const Batch& batch, int column, Rows rows,
                                  int training) {
  std::vector<float> along;
  std::vector<double> wide_along;
  const auto add = [&](const auto& values, auto& scratch) {
    for (size_t entry = 0; entry < numbers_.size(); ++entry) {
      scratch.clear();
      for (size_t at = entry; at < values.size(); at += numbers_.size())
        scratch.push_back(values[at]);
      numbers_[entry].Add(scratch);
    }
  };
  return batch.Arrays(
      column, rows, [&](int i, const ArrayValue& cell) -> absl::Status {
        if (cell.shape != shape_) {
          ABSL_RETURN_IF_ERROR(
              NoteShape(cell.shape, batch.Place(rows[i], column)));
        }
        ABSL_RETURN_IF_ERROR(CheckIds<float>(
            cell.values, id_limit_,
            [&](size_t) { return batch.Place(rows[i], column); }));
        for (size_t entry = 0; entry < gap_codes_.size(); ++entry) {
          gap_codes_[entry].Add(cell.values[entry],
                                [&] { return batch.Place(rows[i], column); });
        }
        if (i >= training) return absl::OkStatus();
        ++values_;
        cell.wide.empty() ? add(cell.values, along)
                          : add(cell.wide, wide_along);
        return absl::OkStatus();
      });
}

absl::Status ColumnFit::NoteShape(const Shape& shape,
                                  const std::string& place) {
  if (shape == shape_) return absl::OkStatus();
  if (!shape_.empty()) return ShapeError(place, shape, shape_);
  if (ElementCount(shape) == 0) {
    return BadInput(
        "%s: is an array without values; fill it, make it null, or list the "
        "column under data.ignore",
        place);
  }
  shape_ = shape;
  shape_place_ = place;
  numbers_.resize(shape.back());
  if (shape.size() == 1) gap_codes_.resize(shape[0]);
  return absl::OkStatus();
}

v1::ColumnSums ColumnFit::Sums() const {
  v1::ColumnSums sums;
  sums.set_values(values_);
  for (const NumberStatistics& numbers : numbers_)
    *sums.add_numbers() = numbers.Sums();
  *sums.mutable_categories() = categories_.Sorted();
  sums.mutable_shape()->Add(shape_.begin(), shape_.end());
  sums.set_shape_place(shape_place_);
  sums.mutable_seconds()->Add(seconds_.begin(), seconds_.end());
  for (const GapCodes& codes : gap_codes_) *sums.add_gap_codes() = codes.Sums();
  units_.Save(*sums.mutable_units());
  return sums;
}

absl::Status ColumnFit::Merge(const v1::ColumnSums& sums) {
  if (!sums.shape().empty()) {
    ABSL_RETURN_IF_ERROR(NoteShape({sums.shape().begin(), sums.shape().end()},
                                   sums.shape_place()));
  }
  values_ += sums.values();
  for (int i = 0; i < sums.numbers_size(); ++i)
    numbers_.at(i).Merge(sums.numbers(i));
  categories_.Merge(sums.categories());
  for (const int32_t second : sums.seconds()) NoteSecond(second);
  for (int i = 0; i < sums.gap_codes_size(); ++i)
    gap_codes_.at(i).Merge(sums.gap_codes(i));
  units_.Merge(sums.units());
  return CheckCategoryCount();
}

bool ColumnFit::Standardises() const {
  return id_limit_ == 0 && !spec_.has_divide_by() && spec_.standardize();
}

v1::Scaling ColumnFit::ScalingOf(const NumberStatistics& numbers) const {
  if (id_limit_ > 0) return {};
  if (Standardises()) return numbers.Standardised();
  return numbers.Divided(spec_.has_divide_by() ? spec_.divide_by() : 1);
}

absl::Status ColumnFit::FinishCategories(
    int64_t training_rows, v1::Feature& feature,
    std::vector<std::string>& notes) const {
  v1::Categories& categories = *feature.mutable_categories();

  if (spec_.merge_spellings()) categories.set_merge_spellings(true);
  ValueCounts joined = categories_;
  if (const std::string what = joined.JoinSpellings(spec_.merge_spellings());
      !what.empty())
    notes.push_back(SpellingsNote(feature.column(), what));
  const ValueCounts::List counts = joined.Sorted();
  if (counts[0].count() == training_rows) feature.set_constant(true);
  // Names, ids and free text: as categories they would only be memorised.
  if (!named_categorical_ && values_ >= 50 && counts.size() >= 0.9 * values_) {
    return BadInput(
        "data: the text column %s has a different value in nearly every row "
        "(%s in %s), such as %s; %s%s",
        Quoted(feature_.column()), Grouped(counts.size()), Grouped(values_),
        Quoted(counts[0].value()), kFreeTextChoices,
        CellSyntax().Parse(counts[0].value()).IsNumber()
            ? ", or under data.numeric if these are amounts"
            : "");
  }
  const int64_t fewest = spec_.has_min_category_rows()
                             ? spec_.min_category_rows()
                             : std::clamp<int64_t>(training_rows / 100, 1, 10);
  for (const v1::ValueCount& each : counts) {
    if (each.count() >= fewest) {
      categories.add_values(each.value());
    } else {
      categories.set_rare_values(categories.rare_values() + 1);
      categories.set_rare_rows(categories.rare_rows() + each.count());
    }
  }
  if (!categories.values().empty()) return absl::OkStatus();
  return BadInput(
      "data: no value of the column %s is in %s or more, so all would count as "
      "rare; list it under data.ignore, or lower data.min_category_rows",
      Quoted(feature_.column()), Counted(fewest, "training row"));
}

void ColumnFit::FinishCalendar(v1::Feature& feature) const {
  v1::Calendar& calendar = *feature.mutable_calendar();
  const NumberStatistics& days = numbers_[0];
  const bool times_vary = seconds_.size() > 1;
  if (days.count() > 0) {
    *calendar.mutable_day() = days.Standardised();
    if (!days.Vary()) calendar.mutable_day()->set_scale(INFINITY);
  }
  calendar.set_time_of_day(times_vary || days.count() == 0);
  if (!days.Vary() && !times_vary && feature.missing_rows() == 0)
    feature.set_constant(true);
}

void ColumnFit::FinishVector(v1::Vector& vector) const {
  vector.mutable_shape()->Add(shape_.begin(), shape_.end());
  for (const NumberStatistics& numbers : numbers_) {
    const v1::Scaling scaling = ScalingOf(numbers);
    vector.add_origin(scaling.origin());
    vector.add_mean(scaling.mean());
    vector.add_offset(scaling.offset());
    vector.add_scale(Standardises() && !numbers.Vary() ? INFINITY
                                                       : scaling.scale());
  }
  if (std::ranges::count(vector.origin(), 0.0) == vector.origin_size())
    vector.clear_origin();
}

absl::StatusOr<v1::Feature> ColumnFit::Finish(
    int64_t training_rows, std::vector<std::string>& notes) const {
  v1::Feature feature = feature_;
  if (id_limit_ > 0 && !feature.has_number() && !feature.has_vector()) {
    return BadInput(
        "model[0]: an embedding takes ids, but the column %s holds no numbers; "
        "name it under data.text or data.ignore",
        Quoted(feature.column()));
  }
  feature.set_missing_rows(training_rows - values_);
  if (id_limit_ == 0) ABSL_RETURN_IF_ERROR(CheckNumbers());
  if (feature.has_number()) {
    *feature.mutable_number() = ScalingOf(numbers_[0]);
    if (Standardises() && !numbers_[0].Vary()) feature.set_constant(true);
    if (LooksLikeSpreadsheetDates(feature.column(), numbers_[0]) &&
        std::ranges::count(spec_.numeric(), feature.column()) == 0) {
      notes.push_back(absl::StrFormat(
          "the column %s looks like a spreadsheet's dates, but is read as "
          "numbers, without weekdays or months; name it under "
          "data.spreadsheet_dates, or under data.numeric if it holds none",
          Quoted(feature.column())));
    }
  } else if (feature.has_categories()) {
    ABSL_RETURN_IF_ERROR(FinishCategories(training_rows, feature, notes));
  } else if (feature.has_calendar()) {
    FinishCalendar(feature);
  } else {
    FinishVector(*feature.mutable_vector());
  }
  return feature;
}

}  // namespace lockstep
