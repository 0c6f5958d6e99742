// The part of the first pass that finds where data.validation_split cuts the
// rows, if it goes by a column. Rows with equal keys stay together, so the
// share comes only as near as those allow.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/data/columns/column_kind.h"
#include "common/data/spec/data_config.h"
#include "common/data/tables/table_file.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Call its functions in their order here. Both arguments must outlive it.
class SplitCutter {
 public:
  SplitCutter(const DataConfig& config, v1::Plan& plan);

  // If not, the survey's two functions do nothing, and the rest is not called.
  bool is_needed() const { return !key_.empty(); }

  // Its column is the survey's last. `first` is the first training file.
  absl::Status StartSurvey(const TableFile& first, v1::SurveyTask& survey);
  absl::Status MergeSurvey(const v1::ScanResult& result);

  absl::Status StartSample(v1::ScanTask& task);
  absl::Status MergeSample(const v1::ScanResult& result);
  // Sets the plan's cut.
  absl::Status Cut();

  // Sets the plan's counts of rows, once all have been read with that cut.
  void Count();

 private:
  const DataConfig& config_;
  v1::Plan& plan_;
  std::string key_;  // The job's, for messages.
  std::string column_;
  v1::ColumnEvidence evidence_;
  std::vector<SortKey> sample_;
};

}  // namespace lockstep
