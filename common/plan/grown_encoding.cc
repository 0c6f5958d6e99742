// The EncodingMaker of a run that starts from a trained model.
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/columns/id_slots.h"
#include "common/data/columns/kind_table.h"
#include "common/data/features/encoding_columns.h"
#include "common/data/features/network_ports.h"
#include "common/data/spec/input_specs.h"
#include "common/job/data_needs.h"
#include "common/plan/encoding_maker.h"
#include "common/plan/grown_weights.h"

namespace lockstep {
namespace {

// Tells of the columns that the job would learn from if it started afresh.
void NoteUnusedColumns(const DataConfig& config, v1::Plan& plan) {
  const v1::DataSpec& data = config.spec;
  absl::flat_hash_set<std::string> settled(data.ignore().begin(),
                                           data.ignore().end());
  for (const std::string& name : NamedColumns(config)) settled.insert(name);
  for (const std::string& name : data.categorical()) settled.erase(name);
  for (const std::string& name : FeatureColumns(plan.encoding()))
    settled.insert(name);
  std::vector<std::string> unused;
  for (const std::string& name : plan.encoding().columns()) {
    if (TakesOtherColumns(data) && !settled.contains(name))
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
  GrownEncoding(const v1::JobSpec& job, v1::Plan& plan,
                const std::string& scratch_folder)
      : job_(job), plan_(plan) {
    for (const ColumnEncoding& column : ColumnEncodings(plan.encoding())) {
      if (auto growth = column.kind.NewGrowth(column, scratch_folder)) {
        columns_.push_back(
            {column.input, column.feature.constant(), std::move(growth)});
      }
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

  bool MergesClassSpellings(int output) const override {
    return TargetsOf(plan_.encoding())[output]
        .labels[0]
        ->classes()
        .merge_spellings();
  }

  absl::Status StartFit(v1::ScanTask& task) override {
    *task.mutable_try_encoding() = plan_.encoding();
    return absl::OkStatus();
  }

  absl::Status MergeFit(const v1::ScanResult& result) override {
    for (const Column& column : columns_)
      ABSL_RETURN_IF_ERROR(column.growth->Merge(result));
    return absl::OkStatus();
  }

  absl::Status Finish(const FitTotals& /*totals*/,
                      absl::Span<const LabelCounts> /*outputs*/) override {
    const DataConfig config = DataConfigOf(job_);
    ABSL_ASSIGN_OR_RETURN(const Wiring wiring, Wiring::Of(job_));
    std::vector<std::string> notes;
    for (const auto& [input, constant, growth] : columns_) {
      ABSL_RETURN_IF_ERROR(
          growth->Finish({job_.data(), config.inputs[input], plan_.train_rows(),
                          CanWidenInput(job_, wiring, input, constant)},
                         *plan_.mutable_encoding(), notes));
    }
    plan_.mutable_notes()->Add(notes.begin(), notes.end());
    NoteUnusedColumns(config, plan_);
    return AssignIdSlots(*plan_.mutable_encoding());
  }

  v1::Encoding ForValidation(
      absl::Span<const LabelCounts> /*outputs*/) const override {
    return plan_.encoding();
  }

 private:
  // A column that can grow.
  struct Column {
    int input = 0;
    bool constant = false;
    std::unique_ptr<ColumnGrowth> growth;
  };

  const v1::JobSpec& job_;
  v1::Plan& plan_;
  std::vector<Column> columns_;
};

}  // namespace

std::unique_ptr<EncodingMaker> NewGrownEncoding(
    const v1::JobSpec& job, v1::Plan& plan, const std::string& scratch_folder) {
  return std::make_unique<GrownEncoding>(job, plan, scratch_folder);
}

}  // namespace lockstep
