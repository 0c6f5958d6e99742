#include "common/data/features/row_encoder.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/civil_time.h"
#include "common/base/messages.h"
#include "common/data/features/labels.h"
#include "common/data/features/local_time.h"
#include "common/data/statistics/missing_codes.h"

namespace lockstep {
namespace {

// One column of a batch, and where its values go.
struct Target {
  Batch& batch;
  int column;
  Rows rows;
  absl::Span<float* const> packed;
  int64_t offset;
  int64_t id_limit = 0;
  // Whether a gap among numbers stays NaN, for its series to fill.
  bool keeps_gaps = false;

  float* At(size_t i) const { return packed[i] + offset; }
};

float Scaled(float number, float mean, float offset, float scale) {
  return ((std::isnan(number) ? mean : number) - offset) / scale;
}

absl::Status TooLargeError(const Target& target, size_t i, double number) {
  return BadInput(
      "%s: %g is too large for float32 once it is scaled; correct it, or list "
      "it under data.csv.missing",
      target.batch.Place(target.rows[i], target.column), number);
}

absl::Status PackNumbers(absl::Span<const double> numbers,
                         const v1::Scaling& scaling, const Target& target) {
  ABSL_RETURN_IF_ERROR(CheckIds(numbers, target.id_limit, [&](size_t i) {
    return target.batch.Place(target.rows[i], target.column);
  }));
  const double origin = scaling.origin();
  const float mean = target.keeps_gaps ? NAN : scaling.mean();
  const float offset = scaling.offset();
  const float scale = scaling.scale();
  // Scaling and scattering are apart, so that the first runs on vectors.
  constexpr size_t kAtOnce = 256;
  float scaled[kAtOnce];
  for (size_t first = 0; first < numbers.size(); first += kAtOnce) {
    const absl::Span<const double> some = numbers.subspan(first, kAtOnce);
    int too_large = 0;
    for (size_t i = 0; i < some.size(); ++i) {
      scaled[i] = Scaled(some[i] - origin, mean, offset, scale);
      too_large += std::isinf(scaled[i]);
    }
    for (size_t i = 0; too_large > 0; ++i) {
      if (std::isinf(scaled[i]))
        return TooLargeError(target, first + i, some[i]);
    }
    for (size_t i = 0; i < some.size(); ++i) *target.At(first + i) = scaled[i];
  }
  return absl::OkStatus();
}

// A number's distance from the training rows' mean shows what it is not.
absl::Status CheckFarNumbers(absl::Span<const double> numbers,
                             const PlacedTexts& units,
                             const v1::Scaling& scaling, int version,
                             const Target& target) {
  const double mean = scaling.origin() + scaling.mean();
  const double far = 10.0 * scaling.scale();
  // Only a standardised column's scale is its deviation.
  const bool codes = version >= 2 && scaling.offset() != 0;
  const bool shares =
      std::abs(mean) <= 1 &&
      std::ranges::count(units.entries(), "%", &PlacedTexts::Entry::name) > 0;
  for (size_t i = 0; (codes || shares) && i < numbers.size(); ++i) {
    const double number = numbers[i];
    if (!(mean - number > far || number - mean > 3 * far)) continue;
    const auto place = [&] {
      return target.batch.Place(target.rows[i], target.column);
    };
    if (shares) {
      return BadInput(
          "%s: %g%% is read as %g, but the training rows had about %g; write "
          "it "
          "as a plain number on their scale",
          place(), number, number, mean);
    }
    if (IsGapCode(number) &&
        !IsListed(number, target.batch.syntax().not_missing)) {
      return GapCodeError(
          place(), number,
          absl::StrFormat("the training rows had about %g", mean));
    }
  }
  return absl::OkStatus();
}

absl::Status PackArrays(const v1::Vector& vector, const Target& target) {
  const Shape shape(vector.shape().begin(), vector.shape().end());
  // Spread over the whole array, so that the loop runs on vectors.
  const auto spread = [&](const auto& entries) {
    std::vector<float> all(ElementCount(shape));
    for (size_t at = 0; at < all.size(); at += entries.size())
      std::ranges::copy(entries, &all[at]);
    return all;
  };
  const std::vector<float> means =
      target.keeps_gaps ? std::vector<float>(ElementCount(shape), NAN)
                        : spread(vector.mean());
  const std::vector<float> offsets = spread(vector.offset());
  const std::vector<float> scales = spread(vector.scale());
  const auto pack = [&](size_t i,
                        absl::Span<const float> values) -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckIds(values, target.id_limit, [&](size_t) {
      return target.batch.Place(target.rows[i], target.column);
    }));
    float* const packed = target.At(i);
    int too_large = 0;
    for (size_t at = 0; at < values.size(); ++at) {
      packed[at] = Scaled(values[at], means[at], offsets[at], scales[at]);
      too_large += std::isinf(packed[at]);
    }
    for (size_t at = 0; too_large > 0; ++at) {
      if (std::isinf(packed[at])) return TooLargeError(target, i, values[at]);
    }
    return absl::OkStatus();
  };
  std::vector<float> moved;
  const auto from_origins = [&](const ArrayValue& cell) {
    if (vector.origin().empty()) return absl::MakeConstSpan(cell.values);
    moved.resize(cell.values.size());
    for (size_t at = 0; at < moved.size(); ++at) {
      moved[at] = (cell.wide.empty() ? cell.values[at] : cell.wide[at]) -
                  vector.origin(at % vector.origin_size());
    }
    return absl::MakeConstSpan(moved);
  };
  std::vector<bool> present(target.rows.size());
  ABSL_RETURN_IF_ERROR(target.batch.Arrays(
      target.column, target.rows, [&](int i, const ArrayValue& cell) {
        present[i] = true;
        if (cell.shape == shape) return pack(i, from_origins(cell));
        return ShapeError(target.batch.Place(target.rows[i], target.column),
                          cell.shape, shape);
      }));
  std::vector<float> gaps;
  for (size_t i = 0; i < present.size(); ++i) {
    if (present[i]) continue;
    gaps.resize(ElementCount(shape), NAN);
    ABSL_RETURN_IF_ERROR(pack(i, gaps));
  }
  return absl::OkStatus();
}

absl::Status PackTimestamps(absl::Span<const Timestamp> moments,
                            const v1::Calendar& calendar,
                            const Target& target) {
  for (size_t i = 0; i < moments.size(); ++i) {
    std::optional<int32_t> day = moments[i].day;
    const std::optional<int32_t> second = moments[i].second;
    float* packed = target.At(i);
    if (calendar.has_day() && second && !day) {
      return BadInput(
          "%s: is a time without the date that the column's other rows have; "
          "add it",
          target.batch.Place(target.rows[i], target.column));
    }
    if (calendar.has_day()) {
      // A date that never varied shows only whether it is there.
      if (day && std::isinf(calendar.day().scale()))
        day = calendar.day().offset();
      const absl::CivilDay date = absl::CivilDay() + day.value_or(0);
      const v1::Scaling& scaling = calendar.day();
      *packed++ = day ? Scaled(*day, 0, scaling.offset(), scaling.scale()) : 0;
      *packed++ =
          day ? Scaled(date.day(), 0, kDayOfMonth.offset, kDayOfMonth.scale)
              : 0;
      *packed++ = day ? date.month() - 1 : -1;
      *packed++ = day ? static_cast<int>(absl::GetWeekday(date)) : -1;
    }
    if (calendar.time_of_day()) {
      const int hour = second ? *second / 3600 : -1;
      *packed++ =
          second ? Scaled(*second, 0, kSecondOfDay.offset, kSecondOfDay.scale)
                 : 0;
      *packed = hour;
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> FeatureColumns(const v1::Encoding& encoding) {
  std::vector<std::string> columns;
  for (const v1::Feature& feature : encoding.features())
    columns.push_back(feature.column());
  columns.insert(columns.end(), encoding.text().columns().begin(),
                 encoding.text().columns().end());
  return columns;
}

absl::StatusOr<absl::Span<const double>> ReadWeights(Batch& batch, int column,
                                                     Rows rows) {
  ABSL_ASSIGN_OR_RETURN(const auto weights, batch.Numbers(column, rows));
  for (size_t i = 0; i < rows.size(); ++i) {
    if (weights[i] >= 0) continue;
    return BadInput("%s: the row's weight is %s; give it one of 0 or more",
                    batch.Place(rows[i], column),
                    weights[i] < 0 ? "negative" : "missing");
  }
  return weights;
}

RowEncoder::RowEncoder(const v1::Encoding& encoding, std::string weight,
                       TextVectors* vectors)
    : encoding_(encoding),
      weight_(std::move(weight)),
      layout_(encoding, !weight_.empty()),
      vocabulary_(encoding.text()),
      vectors_(vectors),
      classes_(encoding.label().classes(), encoding.version()),
      unseen_(encoding.features_size()) {
  for (int i = 0; encoding.label().numbered() &&
                  i < encoding.label().classes().values_size();
       ++i)
    classes_.Assign(absl::StrCat(i), i);
  for (const v1::Feature& feature : encoding.features())
    categories_.emplace_back(feature.categories(), encoding.version());
}

std::vector<std::string> RowEncoder::Columns() const {
  std::vector<std::string> columns = FeatureColumns(encoding_);
  if (layout_.has_weight()) columns.push_back(weight_);
  return columns;
}

absl::Status RowEncoder::PackFeatures(Batch& batch, Rows rows,
                                      absl::Span<float* const> packed,
                                      absl::Span<const int> columns,
                                      const Interrupted& interrupted) {
  batch.UseRules(encoding_.version());
  for (int i = 0; !rows.empty() && i < encoding_.features_size(); ++i) {
    const v1::Feature& feature = encoding_.features(i);
    const Target target = {batch,
                           columns.empty() ? i : columns[i],
                           rows,
                           packed,
                           layout_.offset(i),
                           encoding_.id_limit(),
                           encoding_.window().carry_forward()};
    if (feature.has_categories()) {
      const bool typed = batch.IsTyped(target.column);
      const int gap = feature.categories().values_size();
      ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(target.column));
      for (size_t row = 0; row < rows.size(); ++row) {
        const int slot = SlotOf(i, cells[rows[row]], typed);
        *target.At(row) = feature.constant() ? gap : slot;
      }
    } else if (feature.has_vector()) {
      ABSL_RETURN_IF_ERROR(PackArrays(feature.vector(), target));
    } else if (feature.has_calendar()) {
      ABSL_ASSIGN_OR_RETURN(
          std::vector<Timestamp> moments,
          LocalTimestamps(batch, target.column, rows, feature.calendar()));
      if (feature.constant()) std::ranges::fill(moments, Timestamp());
      ABSL_RETURN_IF_ERROR(PackTimestamps(moments, feature.calendar(), target));
    } else {
      ABSL_ASSIGN_OR_RETURN(const auto numbers,
                            batch.Numbers(target.column, rows));
      if (checks_numbers_ && !feature.constant()) {
        ABSL_RETURN_IF_ERROR(CheckFarNumbers(numbers, batch.units(),
                                             feature.number(),
                                             encoding_.version(), target));
      }
      ABSL_RETURN_IF_ERROR(PackNumbers(numbers, feature.number(), target));
      for (size_t row = 0; feature.constant() && row < rows.size(); ++row)
        *target.At(row) = 0;
    }
  }
  return PackText(batch, rows, packed, columns, interrupted);
}

absl::Status RowEncoder::PackText(Batch& batch, Rows rows,
                                  absl::Span<float* const> packed,
                                  absl::Span<const int> columns,
                                  const Interrupted& interrupted) {
  if (!encoding_.has_text() || rows.empty()) return absl::OkStatus();
  const v1::TextEncoding& text = encoding_.text();
  std::vector<int> own(text.columns_size());
  std::iota(own.begin(), own.end(), encoding_.features_size());
  for (int& column : own) column = columns.empty() ? column : columns[column];
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> texts,
                        JoinTexts(batch, own, rows));
  if (text.has_encoder()) {
    return vectors_ ? vectors_->Encode(texts, packed, interrupted)
                    : absl::OkStatus();
  }
  for (size_t i = 0; i < texts.size(); ++i) {
    vocabulary_.Encode(texts[i], absl::MakeSpan(packed[i], text.length()));
    if (!new_values_.empty()) words_.Add(texts[i], text.length());
  }
  return absl::OkStatus();
}

int RowEncoder::SlotOf(int feature, const Cell& cell, bool typed) {
  const std::string_view text = cell.text;
  // NA is a value to a model that learned it as one from a typed file.
  if (const std::optional<int> slot =
          text.empty() ? categories_[feature].FindExactly(cell.gap_word)
                       : categories_[feature].Find(text))
    return *slot;
  if (v1::ValueCount& unseen = unseen_[feature]; !text.empty()) {
    if (unseen.count() == 0) unseen.set_value(text);
    unseen.set_count(unseen.count() + 1);
    if (!new_values_.empty() && !new_values_[feature].overflows())
      new_values_[feature].Add(CategoryName(text, typed));
  }
  return encoding_.features(feature).categories().values_size();
}

absl::StatusOr<Labels> RowEncoder::ReadOwnLabels(Batch& labels) const {
  labels.UseRules(encoding_.version());
  return ReadLabels(labels, encoding_.label().has_classes(), layout_.labels(),
                    &classes_);
}

absl::Status RowEncoder::PackLabelled(Batch& values, Batch& labels,
                                      absl::FunctionRef<float*()> place,
                                      const Interrupted& interrupted) {
  ABSL_ASSIGN_OR_RETURN(const Labels read, ReadOwnLabels(labels));
  std::vector<int> kept;
  std::vector<int> rows;
  std::vector<float*> packed;
  for (int i = 0; i < std::ssize(read.rows); ++i) {
    float* const row = place();
    if (row == nullptr) continue;
    kept.push_back(i);
    rows.push_back(read.rows[i]);
    packed.push_back(row);
  }
  ABSL_RETURN_IF_ERROR(PackLabels(values, labels, read, kept, rows, packed));
  return PackFeatures(values, rows, packed, {}, interrupted);
}

absl::Status RowEncoder::PackEveryRow(Batch& values, Batch& labels,
                                      absl::Span<float* const> packed) {
  ABSL_ASSIGN_OR_RETURN(const Labels read, ReadOwnLabels(labels));
  for (float* const row : packed)
    std::fill_n(row + layout_.label(), layout_.labels(), NAN);
  std::vector<int> all(read.rows.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<float*> labelled(all.size());
  for (const int i : all) labelled[i] = packed[read.rows[i]];
  ABSL_RETURN_IF_ERROR(
      PackLabels(values, labels, read, all, read.rows, labelled));
  return PackFeatures(values, values.AllRows(), packed);
}

absl::Status RowEncoder::PackLabels(Batch& values, Batch& labels,
                                    const Labels& read,
                                    absl::Span<const int> kept, Rows rows,
                                    absl::Span<float* const> packed) const {
  const bool classifier = encoding_.label().has_classes();
  const int count = layout_.labels();
  std::vector<double> numbers(kept.size());
  for (int column = 0; column < count; ++column) {
    for (size_t i = 0; i < kept.size(); ++i) {
      const size_t at = kept[i] * count + column;
      const std::optional<double> number =
          classifier ? std::optional<double>(ClassOf(read.names[at]))
                     : read.numbers[at];
      if (!number)
        return UnknownLabelError(labels.Place(rows[i], column), read.names[at]);
      numbers[i] = *number;
    }
    const v1::Scaling& scaling = LabelAt(encoding_, column).number();
    const Target target = {labels, column, rows, packed,
                           layout_.label() + column};
    if (checks_numbers_) {
      ABSL_RETURN_IF_ERROR(CheckFarNumbers(numbers, read.units[column], scaling,
                                           encoding_.version(), target));
    }
    ABSL_RETURN_IF_ERROR(PackNumbers(numbers, scaling, target));
  }
  if (layout_.has_weight()) {
    ABSL_ASSIGN_OR_RETURN(
        const auto weights,
        ReadWeights(values,
                    encoding_.features_size() + encoding_.text().columns_size(),
                    rows));
    for (size_t i = 0; i < rows.size(); ++i)
      packed[i][layout_.weight()] = weights[i];
  }
  return absl::OkStatus();
}

std::optional<int> RowEncoder::ClassOf(std::string_view name) const {
  return classes_.Find(name);
}

absl::Status RowEncoder::UnknownLabelError(const std::string& place,
                                           std::string_view name) const {
  const auto& known = encoding_.label().classes().values();
  const std::vector<std::string> classes(known.begin(), known.end());
  return BadInput(
      "%s: the label %s is not a class of this model; %sspell it as one of %s",
      place, Quoted(name), Suggestion(name, classes), QuotedList(classes));
}

std::vector<std::string> RowEncoder::UnseenCategories() const {
  std::vector<std::string> lines;
  for (int i = 0; i < encoding_.features_size(); ++i) {
    if (unseen_[i].count() > 0)
      lines.push_back(UnseenNote(encoding_.features(i), unseen_[i]));
  }
  return lines;
}

void RowEncoder::AddUnseen(const RowEncoder& other) {
  for (size_t i = 0; i < unseen_.size(); ++i) {
    if (unseen_[i].count() == 0) unseen_[i].set_value(other.unseen_[i].value());
    unseen_[i].set_count(unseen_[i].count() + other.unseen_[i].count());
  }
}

void RowEncoder::ReportNewValues(v1::ScanResult& result) const {
  for (const ValueCounts& values : new_values_)
    *result.add_sums()->mutable_categories() = values.Sorted();
  *result.mutable_words() = words_.Counts();
}

std::string UnseenNote(const v1::Feature& feature,
                       const v1::ValueCount& unseen) {
  const auto& known = feature.categories().values();
  return absl::StrFormat(
      "column %s: training %s saw the value of %s, such as %s; %ssuch values "
      "count as gaps",
      Quoted(feature.column()),
      feature.categories().rare_values() > 0 ? "seldom or never" : "never",
      Counted(unseen.count(), "row"), Quoted(unseen.value()),
      Suggestion(unseen.value(), std::vector(known.begin(), known.end())));
}

}  // namespace lockstep
