#include "common/data/column_fit.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/job/job_rules.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

constexpr std::string_view kFreeTextChoices =
    "list it under data.ignore, or under data.text if it is prose";

}  // namespace

ColumnFit::ColumnFit(v1::Feature feature, const v1::JobSpec& job)
    : feature_(std::move(feature)),
      spec_(job.data()),
      id_limit_(IdLimit(job)),
      named_categorical_(
          feature_.has_categories() &&
          std::ranges::count(spec_.categorical(), feature_.column()) > 0),
      numbers_(feature_.has_number() || feature_.has_calendar() ? 1 : 0) {}

absl::Status ColumnFit::Add(Batch& batch, int column, Rows rows, int training) {
  if (feature_.has_categories())
    return AddCategories(batch, column, rows, training);
  if (feature_.has_calendar()) return AddMoments(batch, column, rows, training);
  if (feature_.has_vector()) return AddArrays(batch, column, rows, training);
  ABSL_ASSIGN_OR_RETURN(const auto numbers, batch.Numbers(column, rows));
  ABSL_RETURN_IF_ERROR(CheckIds(numbers, id_limit_, [&](size_t i) {
    return batch.Place(rows[i], column);
  }));
  numbers_[0].Add(numbers.first(training));
  values_ = numbers_[0].count();
  return absl::OkStatus();
}

absl::Status ColumnFit::AddCategories(Batch& batch, int column, Rows rows,
                                      int training) {
  const bool has_numbers = batch.TypeOf(column) == ColumnType::kNumber;
  ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column));
  for (int i = 0; i < std::ssize(rows); ++i) {
    const std::string_view text = cells[rows[i]].text;
    if (text.empty()) continue;
    if (has_numbers && !named_categorical_) {
      return BadInput(
          "%s: is a number, where other files have words; correct those, or "
          "name the column under data.categorical",
          batch.Place(rows[i], column));
    }
    if (i >= training) continue;
    ++values_;
    categories_.Add(CategoryKey(text));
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

absl::Status ColumnFit::AddMoments(Batch& batch, int column, Rows rows,
                                   int training) {
  const v1::Calendar& calendar = feature_.calendar();
  ABSL_ASSIGN_OR_RETURN(
      const auto moments,
      batch.Moments(column, rows,
                    calendar.has_order() ? std::optional(calendar.order())
                                         : std::nullopt));
  for (const Moment& moment : moments.first(training)) {
    if (!moment.second) continue;
    ++values_;
    if (moment.day) numbers_[0].Add(static_cast<float>(*moment.day));
    time_of_day_ |= !moment.day || moment.second != 0;
  }
  return absl::OkStatus();
}

absl::Status ColumnFit::AddArrays(const Batch& batch, int column, Rows rows,
                                  int training) {
  std::vector<float> along;
  return batch.Arrays(
      column, rows, [&](int i, const ArrayValue& cell) -> absl::Status {
        if (cell.shape != shape_) {
          ABSL_RETURN_IF_ERROR(
              NoteShape(cell.shape, batch.Place(rows[i], column)));
        }
        ABSL_RETURN_IF_ERROR(CheckIds(cell.values, id_limit_, [&](size_t) {
          return batch.Place(rows[i], column);
        }));
        if (i >= training) return absl::OkStatus();
        ++values_;
        for (size_t entry = 0; entry < numbers_.size(); ++entry) {
          along.clear();
          for (size_t at = entry; at < cell.values.size();
               at += numbers_.size())
            along.push_back(cell.values[at]);
          numbers_[entry].Add(along);
        }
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
  sums.set_time_of_day(time_of_day_);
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
  time_of_day_ |= sums.time_of_day();
  return CheckCategoryCount();
}

v1::Scaling ColumnFit::ScalingOf(const NumberStatistics& numbers) const {
  if (id_limit_ > 0) return {};
  v1::Scaling scaling = numbers.Standardised();
  if (spec_.has_divide_by() || !spec_.standardize()) {
    scaling.set_offset(0);
    scaling.set_scale(
        spec_.has_divide_by() ? static_cast<float>(spec_.divide_by()) : 1);
  }
  return scaling;
}

absl::Status ColumnFit::FinishCategories(int64_t training_rows,
                                         v1::Categories& categories) const {
  const ValueCounts::List counts = categories_.Sorted();
  // Names, ids and free text: as categories they would only be memorised.
  if (!named_categorical_ && values_ >= 50 && counts.size() >= 0.9 * values_) {
    return BadInput(
        "data: the text column %s has a different value in nearly every row "
        "(%s in %s), such as %s; %s",
        Quoted(feature_.column()), Grouped(counts.size()), Grouped(values_),
        Quoted(counts[0].value()), kFreeTextChoices);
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

absl::StatusOr<v1::Feature> ColumnFit::Finish(int64_t training_rows) const {
  v1::Feature feature = feature_;
  if (id_limit_ > 0 && !feature.has_number() && !feature.has_vector()) {
    return BadInput(
        "model[0]: an embedding takes ids, but the column %s holds no numbers; "
        "name it under data.text or data.ignore",
        Quoted(feature.column()));
  }
  feature.set_missing_rows(training_rows - values_);
  if (feature.has_number()) {
    *feature.mutable_number() = ScalingOf(numbers_[0]);
  } else if (feature.has_categories()) {
    ABSL_RETURN_IF_ERROR(
        FinishCategories(training_rows, *feature.mutable_categories()));
  } else if (feature.has_calendar()) {
    v1::Calendar& calendar = *feature.mutable_calendar();
    if (numbers_[0].count() > 0)
      *calendar.mutable_day() = numbers_[0].Standardised();
    calendar.set_time_of_day(time_of_day_);
  } else {
    v1::Vector& vector = *feature.mutable_vector();
    vector.mutable_shape()->Add(shape_.begin(), shape_.end());
    for (const NumberStatistics& numbers : numbers_) {
      const v1::Scaling scaling = ScalingOf(numbers);
      vector.add_mean(scaling.mean());
      vector.add_offset(scaling.offset());
      vector.add_scale(scaling.scale());
    }
  }
  return feature;
}

}  // namespace lockstep
