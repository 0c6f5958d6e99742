#include "common/data/column_fit.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "common/data/exact_sum.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

// Gathers one column's values, as numbers or as categories.
class ColumnFit {
 public:
  ColumnFit(std::string name, bool categorical)
      : name_(std::move(name)), categorical_(categorical) {}

  int64_t values() const { return values_; }

  absl::Status Add(Batch& batch, int column, absl::Span<const int64_t> rows) {
    ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column, categorical_));
    for (const int64_t row : rows) {
      const Cell& cell = cells[row];
      if (categorical_ ? cell.text.empty() : !cell.IsNumber()) continue;
      ++values_;
      if (categorical_) {
        ++counts_[CategoryKey(cell.text)];
      } else {
        sum_.Add(cell.number);
        squares_.Add(double{cell.number} * cell.number);
        least_ = std::min(least_, cell.number);
        greatest_ = std::max(greatest_, cell.number);
      }
    }
    if (counts_.size() <= kMaxCategories) return absl::OkStatus();
    return BadInput(
        "data: the column %s has over %s different values, the limit for "
        "categories; list it under data.ignore",
        Quoted(name_), Grouped(kMaxCategories));
  }

  v1::Scaling Standardised() const {
    v1::Scaling scaling;
    if (values_ == 0) return scaling;
    const double mean = sum_.Value() / values_;
    const auto deviation = static_cast<float>(
        std::sqrt(std::max(squares_.Value() / values_ - mean * mean, 0.0)));
    scaling.set_mean(static_cast<float>(mean));
    scaling.set_offset(scaling.mean());
    scaling.set_scale(least_ < greatest_ && deviation > 0 ? deviation : 1);
    return scaling;
  }

  // Names, ids and free text: as categories they would only be memorised.
  absl::Status CheckValuesRepeat() const {
    if (values_ < 50 || counts_.size() < 0.9 * values_) return absl::OkStatus();
    return BadInput(
        "data: the text column %s has a different value in nearly every row "
        "(%s in %s), such as %s; list it under "
        "data.ignore, turn it into numbers, or name it under data.categorical "
        "to use it anyway",
        Quoted(name_), Grouped(counts_.size()), Grouped(values_),
        Quoted(ByCount().values(0)));
  }

  v1::Categories ByCount() const {
    std::vector<std::pair<int64_t, std::string_view>> order;
    order.reserve(counts_.size());
    for (const auto& [value, count] : counts_)
      order.emplace_back(-count, value);
    std::ranges::sort(order);
    v1::Categories categories;
    for (const auto& [count, value] : order) categories.add_values(value);
    return categories;
  }

 private:
  std::string name_;
  bool categorical_;
  int64_t values_ = 0;
  ExactSum sum_;
  ExactSum squares_;
  float least_ = std::numeric_limits<float>::max();
  float greatest_ = std::numeric_limits<float>::lowest();
  absl::flat_hash_map<std::string, int64_t> counts_;
};

}  // namespace

absl::StatusOr<v1::Encoding> FitColumns(const DataSet& data,
                                        const v1::DataSpec& spec,
                                        bool classifier, const Survey& survey,
                                        const ValidationSplit& split) {
  std::vector<std::string> columns;
  std::vector<ColumnFit> fits;
  for (const Survey::Feature& feature : survey.features) {
    columns.push_back(feature.column);
    fits.emplace_back(feature.column, feature.categorical);
  }
  const int label_column = columns.size();
  columns.push_back(spec.label(0));
  if (!classifier) fits.emplace_back(spec.label(0), false);

  int64_t labelled = 0;
  ABSL_RETURN_IF_ERROR(data.Scan(columns, [&](Batch& batch) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const auto labels,
                          batch.Cells(label_column, classifier));
    std::vector<int64_t> training_rows;
    for (int64_t row = 0; row < std::ssize(labels); ++row) {
      if (!IsLabelled(labels[row], classifier)) continue;
      if (labelled == survey.labelled_rows) return DataChangedError();
      if (!split.IsValidation(labelled++)) training_rows.push_back(row);
    }
    for (int i = 0; i < std::ssize(fits); ++i)
      ABSL_RETURN_IF_ERROR(fits[i].Add(batch, i, training_rows));
    return absl::OkStatus();
  }));

  v1::Encoding encoding;
  encoding.mutable_columns()->Add(survey.all_columns.begin(),
                                  survey.all_columns.end());
  encoding.mutable_header()->Add(survey.header.begin(), survey.header.end());
  for (int i = 0; i < label_column; ++i) {
    v1::Feature& feature = *encoding.add_features();
    feature.set_column(columns[i]);
    feature.set_missing_rows(labelled - split.validation_rows() -
                             fits[i].values());
    if (survey.features[i].categorical) {
      if (std::ranges::count(spec.categorical(), columns[i]) == 0)
        ABSL_RETURN_IF_ERROR(fits[i].CheckValuesRepeat());
      *feature.mutable_categories() = fits[i].ByCount();
      continue;
    }
    v1::Scaling& scaling = *feature.mutable_number() = fits[i].Standardised();
    if (spec.has_divide_by() || !spec.standardize()) {
      scaling.set_offset(0);
      scaling.set_scale(
          spec.has_divide_by() ? static_cast<float>(spec.divide_by()) : 1);
    }
  }
  encoding.mutable_label()->set_column(spec.label(0));
  if (!classifier)
    *encoding.mutable_label()->mutable_number() = fits.back().Standardised();
  return encoding;
}

}  // namespace lockstep
