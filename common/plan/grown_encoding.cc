// The EncodingMaker of a run that starts from a trained model.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/columns/kind_table.h"
#include "common/data/features/encoding_columns.h"
#include "common/data/spec/data_spec.h"
#include "common/plan/encoding_maker.h"

namespace lockstep {
namespace {

// Whether the features still lie side by side on the last axis when they reach
// the first layer that mixes them. Only then can more be put among them.
bool HasRoomForInputs(const v1::JobSpec& job) {
  const auto first = std::ranges::find_if(job.model(), [](const auto& layer) {
    return layer.has_reshape() || layer.has_dense() || layer.has_conv1d() ||
           layer.has_lstm() || layer.has_gru() || layer.has_bidirectional();
  });
  return job.data().shape().empty() && first != job.model().end() &&
         !first->has_reshape();
}

// Tells of the columns that the job would learn from if it started afresh.
void NoteUnusedColumns(const v1::DataSpec& data, v1::Plan& plan) {
  absl::flat_hash_set<std::string> settled(data.ignore().begin(),
                                           data.ignore().end());
  for (const std::string& name : NamedColumns(data)) settled.insert(name);
  for (const std::string& name : data.categorical()) settled.erase(name);
  for (const std::string& name : FeatureColumns(plan.encoding()))
    settled.insert(name);
  std::vector<std::string> unused;
  for (const std::string& name : plan.encoding().columns()) {
    if (data.features().empty() && !settled.contains(name))
      unused.push_back(name);
  }
  for (const v1::Feature& feature : plan.encoding().features()) {
    if (feature.constant()) unused.push_back(feature.column());
  }
  if (unused.empty()) return;
  plan.add_notes(absl::StrFormat(
      "the init_from model does not learn from %s, which it lacked or which "
      "never varied; only a run without init_from can",
      QuotedList(unused)));
}

class GrownEncoding final : public EncodingMaker {
 public:
  GrownEncoding(const v1::JobSpec& job, v1::Plan& plan)
      : job_(job), plan_(plan) {
    for (const ColumnEncoding& column : ColumnEncodings(plan.encoding())) {
      if (auto growth = column.kind.NewGrowth(column))
        columns_.push_back(std::move(growth));
    }
  }

  // The kinds are known, so the survey only counts.
  absl::StatusOr<v1::SurveyTask> StartSurvey(
      const TableFile& /*first*/) override {
    return v1::SurveyTask();
  }

  absl::Status MergeSurvey(const v1::ScanResult& /*result*/) override {
    return absl::OkStatus();
  }

  bool MergesClassSpellings() const override {
    return plan_.encoding().label().classes().merge_spellings();
  }

  absl::Status StartFit(v1::ScanTask& task) override {
    *task.mutable_try_encoding() = plan_.encoding();
    return absl::OkStatus();
  }

  absl::Status MergeFit(const v1::ScanResult& result) override {
    for (const auto& column : columns_)
      ABSL_RETURN_IF_ERROR(column->Merge(result));
    return absl::OkStatus();
  }

  absl::Status Finish(const FitTotals& /*totals*/,
                      const LabelCounts& /*classes*/) override {
    GrowthLimits limits = {job_.data(), plan_.train_rows(),
                           HasRoomForInputs(job_)};
    if (const v1::Embedding& embedding = job_.model(0).embedding();
        embedding.has_input_dim())
      limits.word_ids = embedding.input_dim();
    std::vector<std::string> notes;
    for (const auto& column : columns_) {
      ABSL_RETURN_IF_ERROR(
          column->Finish(limits, *plan_.mutable_encoding(), notes));
    }
    plan_.mutable_notes()->Add(notes.begin(), notes.end());
    NoteUnusedColumns(job_.data(), plan_);
    return absl::OkStatus();
  }

  v1::Encoding ForValidation(const LabelCounts& /*classes*/) const override {
    return plan_.encoding();
  }

 private:
  const v1::JobSpec& job_;
  v1::Plan& plan_;
  std::vector<std::unique_ptr<ColumnGrowth>> columns_;  // Those that can grow.
};

}  // namespace

std::unique_ptr<EncodingMaker> NewGrownEncoding(const v1::JobSpec& job,
                                                v1::Plan& plan) {
  return std::make_unique<GrownEncoding>(job, plan);
}

}  // namespace lockstep
