#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/data/features/column_fit.h"
#include "common/data/features/labels.h"
#include "common/data/tokenizers/vocabulary.h"

namespace lockstep {

// One for each label of a regression.
std::vector<ColumnFit> TargetFits(const v1::JobSpec& job);

// Gathers what a FitTask asks of all columns. The job must outlive it.
class TableFit {
 public:
  // Rows for validation are checked, and teach nothing.
  enum Use { kNone, kTraining, kValidation };

  TableFit(const v1::JobSpec& job, const v1::FitTask& task);

  // The features, the text, and the weight.
  const std::vector<std::string>& Columns() const { return columns_; }
  // `values` starts with Columns(), and each row has one of the `uses`.
  absl::Status Add(Batch& values, const Batch& label_batch,
                   const Labels& labels, absl::Span<const Use> uses);
  void Report(v1::ScanResult& result) const;

 private:
  const v1::DataSpec& spec_;
  std::vector<std::string> columns_;
  std::vector<ColumnFit> fits_;
  std::vector<int> text_columns_;
  WordCounts words_;
  std::vector<ColumnFit> targets_;
};

}  // namespace lockstep
