// The EncodingMaker of a run that starts from no model.
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/column_choice.h"
#include "common/data/features/encoding_columns.h"
#include "common/data/features/kind_detection.h"
#include "common/data/features/table_fit.h"
#include "common/data/spec/input_specs.h"
#include "common/job/data_needs.h"
#include "common/plan/encoding_maker.h"
#include "common/plan/window_rules.h"

namespace lockstep {
namespace {

class FittedEncoding final : public EncodingMaker {
 public:
  FittedEncoding(const v1::JobSpec& job, v1::Plan& plan,
                 const std::string& scratch_folder)
      : job_(job), spec_(job.data()), config_(DataConfigOf(job)), plan_(plan) {
    config_.scratch_folder = scratch_folder;
    detectors_.reserve(config_.inputs.size());
    for (const InputConfig& input : config_.inputs)
      detectors_.emplace_back(spec_, input);
  }

  absl::StatusOr<v1::SurveyTask> StartSurvey(const TableFile& first) override {
    ABSL_ASSIGN_OR_RETURN(candidates_, ChooseFeatures(first, config_));
    v1::SurveyTask survey;
    for (size_t input = 0; input < candidates_.size(); ++input) {
      for (const std::string& column : candidates_[input]) {
        if (detectors_[input].NeedsSurvey(column)) survey.add_columns(column);
      }
    }
    survey.mutable_columns()->MergeFrom(spec_.window().order_by());
    if (TakesOtherColumns(spec_))
      *survey.mutable_known_columns() = plan_.encoding().columns();
    evidence_.resize(survey.columns_size());
    return survey;
  }

  absl::Status MergeSurvey(const v1::ScanResult& result) override {
    if (result.evidence_size() < std::ssize(evidence_))
      return MismatchedResultError();
    for (int i = 0; i < std::ssize(evidence_); ++i)
      MergeEvidence(result.evidence(i), evidence_[i]);
    return absl::OkStatus();
  }

  bool MergesClassSpellings(int output) const override {
    return lockstep::MergesClassSpellings(spec_, OutputsOf(job_)[output].spec);
  }

  absl::Status StartFit(v1::ScanTask& task) override {
    auto evidence = evidence_.cbegin();
    std::vector<std::string> notes;
    for (int input = 0; input < std::ssize(candidates_); ++input) {
      const KindDetector& detector = detectors_[input];
      for (const std::string& column : candidates_[input]) {
        const v1::ColumnEvidence& own =
            detector.NeedsSurvey(column)
                ? *evidence++
                : v1::ColumnEvidence::default_instance();
        v1::Feature& feature = *task_.add_features();
        ABSL_ASSIGN_OR_RETURN(feature,
                              detector.DetectFeature(column, own, notes));
        if (input > 0) feature.set_input(input);
      }
    }
    plan_.mutable_notes()->Add(notes.begin(), notes.end());
    if (spec_.has_window()) {
      ABSL_RETURN_IF_ERROR(ChooseWindow(
          spec_, detectors_[0],
          absl::MakeSpan(evidence_).last(spec_.window().order_by_size()),
          task_.features_size() + config_.LabelColumns().size(), plan_));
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
                      absl::Span<const LabelCounts> outputs) override {
    ABSL_RETURN_IF_ERROR(fit_->Finish(totals, plan_));
    v1::Encoding& encoding = *plan_.mutable_encoding();
    if (ColumnEncodings(encoding).empty()) {
      return BadInput("data: no column is left to learn from; %s has %s",
                      plan_.train().files(0).path(),
                      QuotedList(std::vector(encoding.columns().begin(),
                                             encoding.columns().end())));
    }
    return FitLabels(job_, outputs, fit_->labels(), encoding);
  }

  // Labels such as 0 and 2 also give the network's output 1 a class. It counts
  // for validation only if a training row has it, or the job lists it.
  v1::Encoding ForValidation(
      absl::Span<const LabelCounts> outputs) const override {
    v1::Encoding encoding = plan_.encoding();
    for (v1::Label* const label : MutableLabelsOf(encoding)) {
      const LabelCounts& counts = outputs[label->output()];
      if (!label->has_classes() || !counts.output().spec.classes().empty())
        continue;
      v1::Categories& seen = *label->mutable_classes();
      seen.clear_values();
      for (const v1::ValueCount& each : counts.rows().Sorted())
        seen.add_values(each.value());
    }
    return encoding;
  }

 private:
  const v1::JobSpec& job_;
  const v1::DataSpec& spec_;
  DataConfig config_;
  v1::Plan& plan_;
  // These two have an entry for each input.
  std::vector<KindDetector> detectors_;
  std::vector<std::vector<std::string>> candidates_;
  // For the candidates that need a survey, and then for the order_by columns.
  std::vector<v1::ColumnEvidence> evidence_;
  v1::FitTask task_;
  std::optional<TableFit> fit_;  // It refers to `task_`.
};

}  // namespace

std::unique_ptr<EncodingMaker> NewFittedEncoding(
    const v1::JobSpec& job, v1::Plan& plan, const std::string& scratch_folder) {
  return std::make_unique<FittedEncoding>(job, plan, scratch_folder);
}

}  // namespace lockstep
