// The statistics of all the columns of a FitTask. A worker fills one from its
// rows and saves it; the leader merges those into one of its own, and finishes
// the encoding from that.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/columns/column_fit.h"
#include "common/data/features/labels.h"
#include "common/data/statistics/number_summary.h"

namespace lockstep {

// The task and the config's spec must outlive it. Not thread-safe.
class TableFit {
 public:
  // Validation rows are checked, and change no statistics.
  enum Use { kNone, kTraining, kValidation };

  TableFit(const DataConfig& config, const v1::FitTask& task);

  // The columns of the features and the text, and then the weight.
  const std::vector<std::string>& Columns() const { return columns_; }
  // `values` starts with Columns(), and `uses` has an entry for each row.
  // `labels` were read from `label_batch`.
  absl::Status Add(Batch& values, const Batch& label_batch,
                   const Labels& labels, absl::Span<const Use> uses);
  void Save(v1::ScanResult& result) const;
  // Takes results in the order of their rows.
  absl::Status Merge(const v1::ScanResult& result);

  // Adds the features and the text to the plan's encoding, with their notes. A
  // column without any value goes to its empty_columns instead, or is an error
  // if data.features asks for it.
  absl::Status Finish(const FitTotals& totals, v1::Plan& plan) const;
  // The statistics of each label of a regression, and none for classes. Fails
  // as NumberSummary::Check() does.
  absl::StatusOr<std::vector<NumberStatistics>> LabelStatistics() const;

 private:
  void AddLabels(const Batch& batch, const Labels& labels,
                 absl::Span<const Use> uses);

  const DataConfig config_;
  const int features_;
  const std::vector<std::unique_ptr<ColumnFit>> fits_;
  std::vector<int> first_columns_;  // For each fit, in `columns_`.
  std::vector<std::string> columns_;
  std::vector<NumberSummary> labels_;
};

}  // namespace lockstep
