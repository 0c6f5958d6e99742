// The statistics of all the columns of a FitTask. A worker fills one from its
// rows and saves it; the leader merges those into one of its own, and finishes
// the encoding from that.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/columns/column_fit.h"
#include "common/data/features/label_fit.h"
#include "common/data/features/labels.h"

namespace lockstep {

// The task and the config's spec must outlive it. Not thread-safe.
class TableFit {
 public:
  // Validation rows are checked, and change no statistics.
  enum Use { kNone, kTraining, kValidation };

  TableFit(DataConfig config, const v1::FitTask& task);
  TableFit(const TableFit&) = delete;
  TableFit& operator=(const TableFit&) = delete;

  // The columns of the features and the texts, and then the weights.
  const std::vector<std::string>& Columns() const { return columns_; }
  // `values` starts with Columns(), and `uses` has an entry for each row.
  // `labels` were read from `label_batch`.
  absl::Status Add(Batch& values, const Batch& label_batch,
                   const Labels& labels, absl::Span<const Use> uses);
  void Save(v1::ScanResult& result) const;
  // Takes results in the order of their rows.
  absl::Status Merge(const v1::ScanResult& result);

  // Adds the inputs to the plan's encoding, with their notes. A column without
  // any value goes to its empty_columns instead, or is an error if the job
  // names it.
  absl::Status Finish(const FitTotals& totals, v1::Plan& plan) const;
  // One for each label column of the outputs that have no classes, in order.
  absl::Span<const LabelFit> labels() const { return labels_; }

 private:
  const DataConfig config_;  // The fits refer to it.
  const v1::FitTask& task_;
  const std::vector<std::unique_ptr<ColumnFit>> fits_;
  std::vector<int>
      first_columns_;  // In `columns_`: of each fit, then the weights.
  std::vector<std::string> columns_;
  std::vector<LabelFit> labels_;
};

}  // namespace lockstep
