#include "common/plan/planner.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/base/numerics_version.h"
#include "common/data/cells/time_zone.h"
#include "common/data/columns/kind_table.h"
#include "common/data/features/unseen_values.h"
#include "common/data/json/json_fields.h"
#include "common/data/scan/scan_stage.h"
#include "common/data/scan/scan_tasks.h"
#include "common/data/spec/vocabularies.h"
#include "common/data/statistics/number_summary.h"
#include "common/job/data_needs.h"
#include "common/job/job_rules.h"
#include "common/model/architecture.h"
#include "common/model/graph_limits.h"
#include "common/model/objective.h"
#include "common/plan/encoding_maker.h"
#include "common/plan/label_rules.h"
#include "common/plan/plan_rules.h"
#include "common/plan/retrieval_notes.h"
#include "common/plan/sliced_ids.h"
#include "common/plan/split_cutter.h"
#include "common/plan/streaming_rules.h"
#include "common/plan/window_rules.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

// Runs the stages in their order. What each result means, it leaves to the
// EncodingMaker and to the rules in this folder.
class StagedPlanner final : public Planner {
 public:
  StagedPlanner(const Storage& storage, v1::JobSpec job,
                const v1::ModelStart& start)
      : storage_(storage),
        job_(std::move(job)),
        config_(DataConfigOf(job_)),
        pretrained_(start.pretrained()),
        cutter_(config_, plan_) {
    for (JobOutput& output : OutputsOf(job_)) {
      outputs_.emplace_back(std::move(output),
                            config_.outputs[outputs_.size()].lists);
    }
    plan_.set_lanes(LaneCount(job_));
    plan_.set_numerics_version(kNumericsVersion);
    plan_.mutable_encoding()->set_version(kEncodingVersion);
    if (start.has_encoding()) *plan_.mutable_encoding() = start.encoding();
    encoding_ =
        start.has_encoding()
            ? NewGrownEncoding(job_, plan_, storage.options().cache_folder)
            : NewFittedEncoding(job_, plan_, storage.options().cache_folder);
  }

  absl::Status Start() {
    if (spec().has_time_zone() && !TimeZone::Find(spec().time_zone())) {
      return BadInput(
          "data.time_zone: %s is unknown; give a name such as Europe/Berlin or "
          "UTC, or an offset such as \"+01:00\"",
          Quoted(spec().time_zone()));
    }
    ABSL_RETURN_IF_ERROR(PlanFiles(storage_, config_, plan_));
    return Outline(0);
  }

  int64_t tasks() const override { return first_task_ + scan_->tasks(); }

  v1::ScanTask Task(int64_t number) const override {
    CHECK(number >= merged_ && number < tasks()) << number;
    v1::ScanTask task = scan_->Task(number - first_task_);
    task.set_number(number);
    return task;
  }

  absl::Status Merge(const v1::ScanResult& result) override {
    if (done_) return MismatchedResultError();
    ABSL_RETURN_IF_ERROR(
        scan_->TakeFiles(merged_ - first_task_, result.files()));
    if (stage_.merge) ABSL_RETURN_IF_ERROR(stage_.merge(result));
    ++merged_;
    return EndStageIfDone();
  }

  v1::FirstPassProgress progress() const override {
    v1::FirstPassProgress shown;
    shown.set_stage(stage_.name);
    shown.set_share(static_cast<double>(merged_ - first_task_) /
                    std::max(scan_->tasks(), 1));
    shown.set_tasks_done(merged_);
    return shown;
  }

  const v1::Plan* plan() const override { return done_ ? &plan_ : nullptr; }

 private:
  struct Stage {
    std::string_view name;  // For FirstPassProgress.
    // If set, takes each result after its files have gone into the plan.
    std::function<absl::Status(const v1::ScanResult&)> merge;
    // Follows the last result, and begins the next stage.
    std::function<absl::Status()> then;
  };

  const v1::DataSpec& spec() const { return job_.data(); }

  // `task` has what all the stage's tasks share.
  absl::Status Begin(DataSet set, v1::ScanTask task, Stage stage) {
    return Begin(plan_, set, std::move(task), std::move(stage));
  }

  absl::Status Begin(v1::Plan& plan, DataSet set, v1::ScanTask task,
                     Stage stage) {
    if (task.has_try_encoding())
      DetachVocabularies(*task.mutable_try_encoding());
    stage_ = std::move(stage);
    first_task_ = merged_;
    scan_.emplace(spec(), plan, set, std::move(task));
    return EndStageIfDone();
  }

  absl::Status EndStageIfDone() {
    // `then` is moved out first, because it replaces `stage_` as it runs.
    return merged_ < tasks() ? absl::OkStatus()
                             : std::exchange(stage_.then, {})();
  }

  // Outlines the sets of files one by one, from kDataSets[index] on.
  absl::Status Outline(size_t index) {
    if (index == kDataSets.size()) return Survey();
    const DataSet set = kDataSets[index];
    int64_t bytes = 0;
    for (const v1::DataFile& file : PlannedFiles(plan_, set).files())
      bytes += file.bytes();
    v1::ScanTask task;
    task.mutable_outline()->set_data_set_bytes(bytes);
    task.mutable_outline()->set_labels(IsLabelSet(set));
    return Begin(set, std::move(task),
                 {.name = "opening the files",
                  .then = [this, index, set]() -> absl::Status {
                    auto& files =
                        *MutablePlannedFiles(plan_, set).mutable_files();
                    ABSL_RETURN_IF_ERROR(ShareJsonFields(std::vector(
                        files.pointer_begin(), files.pointer_end())));
                    return Outline(index + 1);
                  }});
  }

  absl::Status Survey() {
    ABSL_RETURN_IF_ERROR(CheckOutlines(spec(), plan_));
    ABSL_ASSIGN_OR_RETURN(
        const auto first,
        OpenJobFile(storage_, config_, *PiecesOf(plan_.train())[0].file,
                    /*labels=*/false));
    RecordColumns(*first, *plan_.mutable_encoding());
    v1::ScanTask task;
    ABSL_ASSIGN_OR_RETURN(*task.mutable_survey(),
                          encoding_->StartSurvey(*first));
    ABSL_RETURN_IF_ERROR(cutter_.StartSurvey(*first, *task.mutable_survey()));
    const auto merge = [this](const v1::ScanResult& result) -> absl::Status {
      ABSL_RETURN_IF_ERROR(encoding_->MergeSurvey(result));
      ABSL_RETURN_IF_ERROR(cutter_.MergeSurvey(result));
      if (result.outputs_size() != std::ssize(outputs_))
        return MismatchedResultError();
      for (int i = 0; i < result.outputs_size(); ++i)
        ABSL_RETURN_IF_ERROR(outputs_[i].Merge(result.outputs(i)));
      return absl::OkStatus();
    };
    return Begin(kTrainSet, std::move(task),
                 {"counting the rows", merge, [this] { return Split(); }});
  }

  absl::Status Split() {
    ABSL_RETURN_IF_ERROR(NoteBrokenImages(spec(), kTrainSet, plan_));
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      ABSL_RETURN_IF_ERROR(
          outputs_[i].Finish(encoding_->MergesClassSpellings(i), plan_));
      if (outputs_.size() > 1)
        plan_.add_output_rows(outputs_[i].labelled_rows());
    }
    ABSL_RETURN_IF_ERROR(CountSplit(config_, plan_));
    if (!cutter_.is_needed()) return Fit();
    v1::ScanTask task;
    ABSL_RETURN_IF_ERROR(cutter_.StartSample(task));
    return Begin(kTrainSet, std::move(task),
                 {"choosing the validation rows",
                  std::bind_front(&SplitCutter::MergeSample, &cutter_),
                  [this]() -> absl::Status {
                    ABSL_RETURN_IF_ERROR(cutter_.Cut());
                    return Fit();
                  }});
  }

  // For a stage that tells the training rows from those for validation.
  v1::ScanTask SplittingTask() const {
    v1::ScanTask task;
    if (plan_.has_split()) *task.mutable_split() = plan_.split();
    task.set_labelled_rows(plan_.train().labelled_rows());
    return task;
  }

  absl::Status Fit() {
    v1::ScanTask task = SplittingTask();
    ABSL_RETURN_IF_ERROR(encoding_->StartFit(task));
    const auto merge = [this](const v1::ScanResult& result) -> absl::Status {
      if (result.has_windows()) {
        ABSL_RETURN_IF_ERROR(
            TakeWindows(spec(), result.windows(), kTrainSet, plan_));
        fitted_rows_ = result.windows().training_rows();
      }
      return encoding_->MergeFit(result);
    };
    return Begin(
        kTrainSet, std::move(task),
        {"measuring the columns", merge, [this] { return Complete(); }});
  }

  absl::Status Complete() {
    if (cutter_.is_needed()) cutter_.Count();
    ABSL_RETURN_IF_ERROR(
        encoding_->Finish({fitted_rows_.value_or(plan_.train_rows()),
                           storage_.options().upload.encoder(), pretrained_},
                          outputs_));
    ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                          BuildArchitecture(job_, plan_.encoding()));
    absl::Status fits = CheckGraphLimits(architecture.model);
    // The backward pass has values of its own, under the same limit.
    fits.Update(
        StepPrograms::Of(architecture.model, TrainingOptions(job_, plan_))
            .status());
    if (!fits.ok()) return BadInput("model: %s", fits.message());
    plan_.set_weight_count(architecture.model.weight_count());
    MarkSlicedIds(architecture.model, *plan_.mutable_encoding());
    ABSL_RETURN_IF_ERROR(WeighClasses(outputs_, *plan_.mutable_encoding()));
    const bool has_tags = std::ranges::any_of(
        outputs_,
        [](const LabelCounts& output) { return output.lists().has_tags(); });
    return has_tags ? CheckTags() : Validate();
  }

  // Only the finished encoding shows which words fit in a row. This stage also
  // finds a word without a tag before training does.
  absl::Status CheckTags() {
    // The fit has sealed the plan's pieces, so the stage gets copies.
    *tagged_files_.mutable_train() = plan_.train();
    *tagged_files_.mutable_train_labels() = plan_.train_labels();
    *tagged_files_.mutable_encoding()->mutable_header() =
        plan_.encoding().header();
    tagged_files_.mutable_encoding()->set_version(plan_.encoding().version());
    for (v1::DataFile& file : *tagged_files_.mutable_train()->mutable_files()) {
      for (v1::Piece& piece : *file.mutable_pieces()) piece.clear_checksum();
    }
    v1::ScanTask task = SplittingTask();
    *task.mutable_try_encoding() = plan_.encoding();
    const auto merge = [this](const v1::ScanResult& result) {
      unseen_.Merge(result.unseen());
      return absl::OkStatus();
    };
    const auto note = [this] {
      UnseenValues cut = std::exchange(unseen_, {});
      for (const ColumnEncoding& column : ColumnEncodings(plan_.encoding())) {
        if (!column.text.tagged()) cut.Of(column.index).Clear();
      }
      for (const std::string& each : cut.Notes(plan_.encoding()))
        plan_.add_notes("data.train, " + each);
      return Validate();
    };
    return Begin(tagged_files_, kTrainSet, std::move(task),
                 {"checking the tags", merge, note});
  }

  absl::Status Validate() {
    v1::ScanTask task;
    *task.mutable_try_encoding() = encoding_->ForValidation(outputs_);
    const auto merge = [this](const v1::ScanResult& result) -> absl::Status {
      ABSL_RETURN_IF_ERROR(unseen_.Merge(plan_.encoding(), result));
      return result.has_windows()
                 ? TakeWindows(spec(), result.windows(), kValidationSet, plan_)
                 : absl::OkStatus();
    };
    return Begin(
        kValidationSet, std::move(task),
        {"checking the validation rows", merge, [this] { return Finish(); }});
  }

  absl::Status Finish() {
    ABSL_RETURN_IF_ERROR(NoteBrokenImages(spec(), kValidationSet, plan_));
    ABSL_RETURN_IF_ERROR(CountValidation(config_, plan_));
    NoteUncheckedOrder(spec(), plan_);
    NoteTotalRows(plan_);
    NoteUncountedCandidates(job_, plan_);
    for (const std::string& note : unseen_.Notes(plan_.encoding()))
      plan_.add_notes("data.validation, " + note);
    ABSL_RETURN_IF_ERROR(ChooseStreaming(job_, outputs_, plan_));
    ABSL_RETURN_IF_ERROR(CheckPlan(job_, plan_));
    done_ = true;
    return absl::OkStatus();
  }

  const Storage& storage_;
  const v1::JobSpec job_;
  const DataConfig config_;
  const google::protobuf::RepeatedPtrField<v1::PretrainedModel> pretrained_;
  v1::Plan plan_;
  bool done_ = false;

  // The current stage. Tasks are numbered through all the stages.
  Stage stage_;
  std::optional<ScanStage> scan_;
  int64_t first_task_ = 0;
  int64_t merged_ = 0;

  // What the results so far have shown.
  SplitCutter cutter_;
  std::unique_ptr<EncodingMaker> encoding_;
  std::vector<LabelCounts> outputs_;
  // The rows that the fit learns from, if the plan's train_rows counts windows.
  std::optional<int64_t> fitted_rows_;
  UnseenValues unseen_;    // In the rows that the stage has encoded.
  v1::Plan tagged_files_;  // For CheckTags().
};

}  // namespace

absl::StatusOr<std::unique_ptr<Planner>> Planner::Start(
    const Storage& storage, const v1::JobSpec& job,
    const v1::ModelStart& start) {
  auto planner = std::make_unique<StagedPlanner>(storage, job, start);
  ABSL_RETURN_IF_ERROR(planner->Start());
  return planner;
}

absl::StatusOr<v1::Plan> MakePlan(
    const Storage& storage, const v1::JobSpec& job, const v1::ModelStart& start,
    int threads, absl::FunctionRef<void(const v1::FirstPassProgress&)> show) {
  ABSL_ASSIGN_OR_RETURN(const auto planner,
                        Planner::Start(storage, job, start));
  for (int64_t next = 0; !planner->plan();) {
    show(planner->progress());
    std::vector<v1::ScanTask> tasks;
    while (next < planner->tasks() && std::ssize(tasks) < 4 * threads)
      tasks.push_back(planner->Task(next++));
    ABSL_ASSIGN_OR_RETURN(const std::vector<v1::ScanResult> results,
                          RunScanTasks(storage, DataConfigOf(job), tasks,
                                       threads, NeverInterrupted));
    for (const v1::ScanResult& result : results) {
      ABSL_RETURN_IF_ERROR(ErrorOf(result));
      ABSL_RETURN_IF_ERROR(planner->Merge(result));
    }
  }
  return *planner->plan();
}

}  // namespace lockstep
