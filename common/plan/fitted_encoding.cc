// The EncodingMaker of a run that starts from no model.
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/column_choice.h"
#include "common/data/features/kind_detection.h"
#include "common/data/features/table_fit.h"
#include "common/job/data_needs.h"
#include "common/plan/encoding_maker.h"
#include "common/plan/window_rules.h"

namespace lockstep {
namespace {

class FittedEncoding final : public EncodingMaker {
 public:
  FittedEncoding(const v1::JobSpec& job, v1::Plan& plan)
      : job_(job),
        spec_(job.data()),
        config_(DataConfigOf(job)),
        plan_(plan),
        detector_(spec_) {}

  absl::StatusOr<v1::SurveyTask> StartSurvey(const TableFile& first) override {
    ABSL_ASSIGN_OR_RETURN(candidates_, ChooseFeatures(first, spec_));
    v1::SurveyTask survey;
    for (const std::string& column : candidates_) {
      if (detector_.NeedsSurvey(column)) survey.add_columns(column);
    }
    survey.mutable_columns()->MergeFrom(spec_.window().order_by());
    if (spec_.features().empty())
      *survey.mutable_known_columns() = plan_.encoding().columns();
    evidence_.resize(survey.columns_size());
    return survey;
  }

  absl::Status MergeSurvey(const v1::ScanResult& result) override {
    if (result.evidence_size() != std::ssize(evidence_))
      return MismatchedResultError();
    for (int i = 0; i < result.evidence_size(); ++i)
      MergeEvidence(result.evidence(i), evidence_[i]);
    return absl::OkStatus();
  }

  bool MergesClassSpellings() const override {
    return lockstep::MergesClassSpellings(spec_);
  }

  absl::Status StartFit(v1::ScanTask& task) override {
    auto evidence = evidence_.cbegin();
    std::vector<std::string> notes;
    for (const std::string& column : candidates_) {
      const v1::ColumnEvidence& own =
          detector_.NeedsSurvey(column)
              ? *evidence++
              : v1::ColumnEvidence::default_instance();
      ABSL_ASSIGN_OR_RETURN(*task_.add_features(),
                            detector_.DetectFeature(column, own, notes));
    }
    plan_.mutable_notes()->Add(notes.begin(), notes.end());
    if (spec_.has_window()) {
      ABSL_RETURN_IF_ERROR(ChooseWindow(
          spec_, detector_,
          absl::MakeSpan(evidence_).last(spec_.window().order_by_size()),
          candidates_.size(), plan_));
      *task_.mutable_window() = plan_.encoding().window();
    }
    fit_.emplace(config_, task_);
    *task.mutable_fit() = task_;
    return absl::OkStatus();
  }

  absl::Status MergeFit(const v1::ScanResult& result) override {
    return fit_->Merge(result);
  }

  absl::Status Finish(const FitTotals& totals,
                      const LabelCounts& classes) override {
    ABSL_RETURN_IF_ERROR(fit_->Finish(totals, plan_));
    v1::Encoding& encoding = *plan_.mutable_encoding();
    if (ColumnEncodings(encoding).empty()) {
      return BadInput("data: no column is left to learn from; %s has %s",
                      plan_.train().files(0).path(),
                      QuotedList(std::vector(encoding.columns().begin(),
                                             encoding.columns().end())));
    }
    ABSL_ASSIGN_OR_RETURN(const std::vector<NumberStatistics> targets,
                          fit_->LabelStatistics());
    ABSL_RETURN_IF_ERROR(FitLabel(job_, classes.rows(), targets, encoding));
    if (config_.labels_are_classes && MergesClassSpellings())
      encoding.mutable_label()->mutable_classes()->set_merge_spellings(true);
    return absl::OkStatus();
  }

  // Labels such as 0 and 2 also give the network's output 1 a class. It counts
  // for validation only if a training row has it, or the job lists it.
  v1::Encoding ForValidation(const LabelCounts& classes) const override {
    v1::Encoding encoding = plan_.encoding();
    if (!config_.labels_are_classes || !spec_.classes().empty())
      return encoding;
    v1::Categories& seen = *encoding.mutable_label()->mutable_classes();
    seen.clear_values();
    for (const v1::ValueCount& each : classes.rows().Sorted())
      seen.add_values(each.value());
    return encoding;
  }

 private:
  const v1::JobSpec& job_;
  const v1::DataSpec& spec_;
  const DataConfig config_;
  v1::Plan& plan_;
  const KindDetector detector_;

  std::vector<std::string> candidates_;
  // For the candidates that need a survey, and then for the order_by columns.
  std::vector<v1::ColumnEvidence> evidence_;
  v1::FitTask task_;
  std::optional<TableFit> fit_;  // It refers to `task_`.
};

}  // namespace

std::unique_ptr<EncodingMaker> NewFittedEncoding(const v1::JobSpec& job,
                                                 v1::Plan& plan) {
  return std::make_unique<FittedEncoding>(job, plan);
}

}  // namespace lockstep
