#include "common/data/features/table_fit.h"

#include <cmath>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/columns/kind_table.h"

namespace lockstep {

TableFit::TableFit(const DataConfig& config, const v1::FitTask& task)
    : config_(config),
      features_(task.features_size()),
      fits_(NewColumnFits(config, task)),
      labels_(config.labels_are_classes ? 0 : config.spec.label_size()) {
  for (const auto& fit : fits_) {
    first_columns_.push_back(columns_.size());
    for (std::string& source : fit->Sources())
      columns_.push_back(std::move(source));
  }
  if (config.spec.has_weight()) columns_.push_back(config.spec.weight());
}

absl::Status TableFit::Add(Batch& values, const Batch& label_batch,
                           const Labels& labels, absl::Span<const Use> uses) {
  AddLabels(label_batch, labels, uses);
  // The training rows, and after them those for validation.
  std::vector<int> rows;
  std::vector<int> validation;
  for (int row = 0; row < std::ssize(uses); ++row) {
    if (uses[row] != kNone)
      (uses[row] == kTraining ? rows : validation).push_back(row);
  }
  const int training = rows.size();
  rows.insert(rows.end(), validation.begin(), validation.end());
  for (size_t i = 0; i < fits_.size(); ++i) {
    ABSL_RETURN_IF_ERROR(
        fits_[i]->Add(values, first_columns_[i], rows, training));
  }
  return config_.spec.has_weight()
             ? ReadWeights(values, columns_.size() - 1, labels.rows).status()
             : absl::OkStatus();
}

void TableFit::AddLabels(const Batch& batch, const Labels& labels,
                         absl::Span<const Use> uses) {
  std::vector<double> numbers(labels.rows.size());
  for (size_t column = 0; column < labels_.size(); ++column) {
    const auto cell_name = [&](size_t i) {
      return batch.Place(labels.rows[i], column);
    };
    for (size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] = labels.numbers[i * labels_.size() + column];
      if (uses[labels.rows[i]] == kTraining) continue;
      // The NaN keeps it out of the statistics.
      labels_[column].AddValidation(std::exchange(numbers[i], NAN),
                                    [&] { return cell_name(i); });
    }
    labels_[column].AddTraining(numbers, labels.units[column], cell_name);
  }
}

void TableFit::Save(v1::ScanResult& result) const {
  for (const auto& fit : fits_) fit->Save(result);
  for (const NumberSummary& label : labels_) label.Save(*result.add_sums());
}

absl::Status TableFit::Merge(const v1::ScanResult& result) {
  if (result.sums_size() != features_ + std::ssize(labels_))
    return MismatchedResultError();
  for (const auto& fit : fits_) ABSL_RETURN_IF_ERROR(fit->Merge(result));
  for (int i = 0; i < std::ssize(labels_); ++i)
    ABSL_RETURN_IF_ERROR(labels_[i].Merge(result.sums(features_ + i)));
  return absl::OkStatus();
}

absl::Status TableFit::Finish(const FitTotals& totals, v1::Plan& plan) const {
  v1::Encoding& encoding = *plan.mutable_encoding();
  std::vector<std::string> notes;
  for (size_t i = 0; i < fits_.size(); ++i) {
    const std::string& column = columns_[first_columns_[i]];
    if (!fits_[i]->empty()) {
      ABSL_RETURN_IF_ERROR(fits_[i]->Finish(totals, encoding, notes));
    } else if (config_.spec.features().empty()) {
      plan.add_empty_columns(column);
    } else {
      return BadInput(
          "data.features: the column %s has no values; remove it from this "
          "list",
          Quoted(column));
    }
  }
  plan.mutable_notes()->Add(notes.begin(), notes.end());
  if (config_.id_limit > 0) encoding.set_id_limit(config_.id_limit);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NumberStatistics>> TableFit::LabelStatistics()
    const {
  std::vector<NumberStatistics> statistics;
  for (const NumberSummary& label : labels_) {
    ABSL_RETURN_IF_ERROR(label.Check(config_.spec.csv()));
    statistics.push_back(label.statistics());
  }
  return statistics;
}

}  // namespace lockstep
