// The part of the first pass that makes the plan's encoding. A run either fits
// one to its training rows, or extends that of its init_from model. The planner
// leads both through the same stages.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/data/columns/column_fit.h"
#include "common/data/tables/table_file.h"
#include "common/plan/label_rules.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Call its functions in their order here. It writes to the plan that it was
// made for, which must outlive it, as must the job. Not thread-safe.
class EncodingMaker {
 public:
  virtual ~EncodingMaker() = default;

  // What to ask of the survey. `first` is the first training file.
  virtual absl::StatusOr<v1::SurveyTask> StartSurvey(
      const TableFile& first) = 0;
  virtual absl::Status MergeSurvey(const v1::ScanResult& result) = 0;

  // Whether those of the output's labels that differ only in their spelling are
  // one class.
  virtual bool MergesClassSpellings(int output) const = 0;

  // Sets the kind of the task that reads the training rows, now that they are
  // counted.
  virtual absl::Status StartFit(v1::ScanTask& task) = 0;
  virtual absl::Status MergeFit(const v1::ScanResult& result) = 0;

  // Completes the plan's encoding.
  virtual absl::Status Finish(const FitTotals& totals,
                              absl::Span<const LabelCounts> outputs) = 0;

  // The encoding that the validation rows must pass.
  virtual v1::Encoding ForValidation(
      absl::Span<const LabelCounts> outputs) const = 0;
};

// Detects the columns' kinds, and fits them to the training rows.
std::unique_ptr<EncodingMaker> NewFittedEncoding(
    const v1::JobSpec& job, v1::Plan& plan, const std::string& scratch_folder);

// Keeps the encoding that the plan already has, and adds the categories, words
// and ids that it lacks. grown_weights.h gives those their first weights.
std::unique_ptr<EncodingMaker> NewGrownEncoding(
    const v1::JobSpec& job, v1::Plan& plan, const std::string& scratch_folder);

}  // namespace lockstep
