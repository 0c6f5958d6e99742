#include "common/plan/planner.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/base/numerics_version.h"
#include "common/data/cells/time_zone.h"
#include "common/data/features/column_choice.h"
#include "common/data/features/column_evidence.h"
#include "common/data/features/column_fit.h"
#include "common/data/features/row_encoder.h"
#include "common/data/features/table_fit.h"
#include "common/data/pieces/job_files.h"
#include "common/data/scan/scan_tasks.h"
#include "common/data/scan/task_cuts.h"
#include "common/data/tokenizers/vocabulary.h"
#include "common/job/job_rules.h"
#include "common/model/architecture.h"
#include "common/plan/growth.h"
#include "common/plan/plan_rules.h"
#include "common/plan/window_rules.h"

namespace lockstep {
namespace {

// In the order of AllDataPaths. A set's labels come kLabels after it.
enum { kTrain, kValidation, kLabels, kSets = 4 };

// Each stage is one kind of task on one set of files, and says what follows it.
class StagedPlanner final : public Planner {
 public:
  StagedPlanner(const Storage& storage, v1::JobSpec job,
                const v1::Encoding* inherited)
      : storage_(storage),
        job_(std::move(job)),
        inherits_(inherited != nullptr),
        targets_(TargetFits(job_)) {
    plan_.set_lanes(LaneCount(job_));
    plan_.set_numerics_version(kNumericsVersion);
    plan_.mutable_encoding()->set_version(kEncodingVersion);
    if (inherited) *plan_.mutable_encoding() = *inherited;
  }

  absl::Status Start() {
    if (spec().has_time_zone() && !TimeZone::Find(spec().time_zone())) {
      return BadInput(
          "data.time_zone: %s is unknown; give a name such as Europe/Berlin or "
          "UTC, or an offset such as \"+01:00\"",
          Quoted(spec().time_zone()));
    }
    ABSL_ASSIGN_OR_RETURN(const JobFiles listed,
                          ListJobFiles(storage_, spec()));
    for (int set = 0; set < kSets; ++set) {
      sets_[set]->mutable_files()->Add(listed.sets[set].begin(),
                                       listed.sets[set].end());
    }
    if (!listed.passed_over.empty()) {
      plan_.add_notes(absl::StrFormat(
          "%s not read, for lack of a CSV or Parquet ending: %s%s",
          listed.passed_over.size() == 1
              ? "1 file is"
              : Grouped(listed.passed_over.size()) + " files are",
          listed.passed_over[0],
          listed.passed_over.size() == 1 ? "" : ", ..."));
    }
    return Outline(kTrain);
  }

  int64_t tasks() const override {
    return stage_.first_task + stage_.cuts.size();
  }

  v1::ScanTask Task(int64_t number) const override {
    v1::ScanTask task = stage_.task;
    task.set_number(number);
    task.set_encoding_version(plan_.encoding().version());
    *task.mutable_header() = plan_.encoding().header();
    const TaskCut cut = stage_.cuts[number - stage_.first_task];
    if (task.has_outline()) {
      const auto files = sets_[stage_.set]->files().begin();
      task.mutable_files()->mutable_files()->Add(files + cut.begin,
                                                 files + cut.end);
    } else {
      AssignPieces(stage_.pieces, stage_.label_pieces, cut, task);
    }
    return task;
  }

  absl::Status Merge(const v1::ScanResult& result) override {
    TakeFiles(result.files(), stage_.cuts[merged_ - stage_.first_task].begin);
    for (int i = 0; i < result.evidence_size(); ++i)
      MergeEvidence(result.evidence(i), evidence_[i]);
    classes_.Merge(result.labels());
    doubtful_labels_.Merge(result.doubtful_labels());
    label_changes_ += result.label_changes();
    for (int i = 0; stage_.set == kValidation && i < result.unseen_size();
         ++i) {
      unseen_.resize(result.unseen_size());
      if (unseen_[i].count() == 0)
        unseen_[i].set_value(result.unseen(i).value());
      unseen_[i].set_count(unseen_[i].count() + result.unseen(i).count());
    }
    if (classes_.overflows()) return TooManyClassesError();
    ABSL_RETURN_IF_ERROR(words_.Merge(result.words()));
    if (result.has_windows()) {
      ABSL_RETURN_IF_ERROR(TakeWindows(job_, result.windows(),
                                       stage_.set == kValidation, plan_));
      fitted_rows_ = result.windows().training_rows();
    }
    if (stage_.task.has_try_encoding()) {
      new_values_.resize(result.sums_size());
      for (int i = 0; i < result.sums_size(); ++i)
        new_values_[i].Merge(result.sums(i).categories());
    } else if (!result.sums().empty()) {
      for (int i = 0; i < std::ssize(fits_); ++i)
        ABSL_RETURN_IF_ERROR(fits_[i].Merge(result.sums(i)));
      for (int i = 0; i < std::ssize(targets_); ++i)
        ABSL_RETURN_IF_ERROR(targets_[i].Merge(result.sums(fits_.size() + i)));
    }
    return ++merged_ < tasks() ? absl::OkStatus()
                               : std::exchange(stage_.then, {})();
  }

  v1::FirstPassProgress progress() const override {
    v1::FirstPassProgress shown;
    shown.set_stage(stage_.name);
    shown.set_share(static_cast<double>(merged_ - stage_.first_task) /
                    std::max<size_t>(stage_.cuts.size(), 1));
    shown.set_tasks_done(merged_);
    return shown;
  }

  const v1::Plan* plan() const override { return done_ ? &plan_ : nullptr; }

 private:
  struct Stage {
    std::string_view name;
    int set = kTrain;
    v1::ScanTask task;  // What all its tasks have in common.
    std::function<absl::Status()> then;

    int64_t first_task = 0;
    std::vector<TaskCut> cuts;
    std::vector<PlacedPiece> pieces;
    std::vector<PlacedPiece> label_pieces;
  };

  const v1::DataSpec& spec() const { return job_.data(); }

  absl::Status Begin(Stage stage) {
    stage_ = std::move(stage);
    stage_.first_task = merged_;
    if (stage_.task.has_outline()) {
      stage_.cuts = CutFiles(*sets_[stage_.set]);
    } else {
      stage_.pieces = PiecesOf(*sets_[stage_.set]);
      stage_.label_pieces = PiecesOf(*sets_[stage_.set + kLabels]);
      stage_.cuts = CutPieces(stage_.pieces);
      // A series may lie in any of the files.
      if (spec().has_window() && !stage_.task.has_survey() &&
          !stage_.cuts.empty())
        stage_.cuts = {{0, stage_.cuts.back().end}};
    }
    return stage_.cuts.empty() ? std::exchange(stage_.then, {})()
                               : absl::OkStatus();
  }

  void TakeFiles(const v1::DataFiles& found, int next) {
    v1::DataFiles& set = *sets_[stage_.set];
    set.set_labelled_rows(set.labelled_rows() + found.labelled_rows());
    set.set_unlabelled_rows(set.unlabelled_rows() + found.unlabelled_rows());
    for (const v1::DataFile& file : found.files()) {
      if (stage_.task.has_outline()) {
        *set.mutable_files(next++) = file;
        continue;
      }
      // They point into `plan_`, which is this object's to change.
      for (const v1::Piece& piece : file.pieces())
        *const_cast<v1::Piece*>(stage_.pieces[next++].piece) = piece;
    }
  }

  absl::Status Outline(int set) {
    if (set == kSets) return Survey();
    Stage stage = {.name = "opening the files",
                   .set = set,
                   .then = [this, set] { return Outline(set + 1); }};
    int64_t bytes = 0;
    for (const v1::DataFile& file : sets_[set]->files()) bytes += file.bytes();
    stage.task.mutable_outline()->set_data_set_bytes(bytes);
    stage.task.mutable_outline()->set_labels(set >= kLabels);
    return Begin(std::move(stage));
  }

  absl::Status CheckOutlines() const {
    const std::array<DataPaths, kSets> lists = AllDataPaths(spec());
    for (int set = 0; set < kSets; ++set) {
      if (PiecesOf(*sets_[set]).empty() && !lists[set].paths.empty()) {
        return BadInput("%s: %s has no rows", lists[set].key,
                        lists[set].paths[0]);
      }
      if (set >= kLabels && spec().has_labels_from()) {
        ABSL_RETURN_IF_ERROR(CheckEqualRows(*sets_[set - kLabels],
                                            lists[set - kLabels].key,
                                            *sets_[set], lists[set].key));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Survey() {
    ABSL_RETURN_IF_ERROR(CheckOutlines());
    ABSL_ASSIGN_OR_RETURN(
        const auto first,
        OpenJobFile(storage_, spec(), *PiecesOf(plan_.train())[0].file,
                    /*labels=*/false));
    v1::Encoding& encoding = *plan_.mutable_encoding();
    const std::vector<std::string> header = first->RenamedHeader();
    encoding.mutable_columns()->Assign(first->columns().begin(),
                                       first->columns().end());
    encoding.mutable_header()->Assign(header.begin(), header.end());
    encoding.clear_partition_columns();
    if (first->partition_columns() > 0)
      encoding.set_partition_columns(first->partition_columns());

    Stage stage = {.name = "counting the rows",
                   .then = [this] { return Fit(); }};
    v1::SurveyTask& survey = *stage.task.mutable_survey();
    if (!inherits_) {
      ABSL_ASSIGN_OR_RETURN(candidates_, ChooseFeatures(*first, spec()));
      for (const std::string& column : candidates_) {
        if (!IsNamedCategorical(column)) survey.add_columns(column);
      }
      if (spec().features().empty())
        *survey.mutable_known_columns() = encoding.columns();
      survey.mutable_columns()->Add(spec().window().order_by().begin(),
                                    spec().window().order_by().end());
      evidence_.resize(survey.columns_size());
    }
    return Begin(std::move(stage));
  }

  bool IsNamedCategorical(const std::string& column) const {
    return std::ranges::count(spec().categorical(), column) > 0;
  }

  void AddNotes(const std::vector<std::string>& notes) {
    plan_.mutable_notes()->Add(notes.begin(), notes.end());
  }

  bool MergesClasses() const {
    return inherits_ ? plan_.encoding().label().classes().merge_spellings()
                     : MergesClassSpellings(spec());
  }

  absl::Status Fit() {
    ABSL_RETURN_IF_ERROR(CheckGapWords(doubtful_labels_, classes_));
    const std::vector listed(spec().classes().begin(), spec().classes().end());
    if (const std::string joined =
            classes_.JoinSpellings(MergesClasses(), listed);
        !joined.empty())
      plan_.add_notes(SpellingsNote(spec().label(0), joined));
    ABSL_RETURN_IF_ERROR(CountSplit(job_, plan_));
    fitted_rows_ = plan_.train_rows();
    Stage stage = {.name = "measuring the columns",
                   .then = [this] { return Validate(); }};
    stage.task.set_labelled_rows(plan_.train().labelled_rows());
    if (inherits_) {
      *stage.task.mutable_try_encoding() = plan_.encoding();
      return Begin(std::move(stage));
    }
    v1::FitTask& fit = *stage.task.mutable_fit();
    auto evidence = evidence_.begin();
    std::vector<std::string> notes;
    for (const std::string& column : candidates_) {
      ABSL_ASSIGN_OR_RETURN(
          *fit.add_features(),
          ChooseFeature(
              column,
              IsNamedCategorical(column) ? v1::ColumnEvidence() : *evidence++,
              spec(), notes));
      fits_.emplace_back(*fit.features().rbegin(), job_);
    }
    AddNotes(notes);
    if (spec().has_window()) {
      ABSL_RETURN_IF_ERROR(ChooseWindow(
          spec(),
          absl::MakeSpan(evidence_).last(spec().window().order_by_size()),
          candidates_.size(), plan_));
      v1::WindowEncoding& window = *plan_.mutable_encoding()->mutable_window();
      window.set_carry_forward(true);
      if (spec().merge_spellings()) window.set_merge_spellings(true);
      *fit.mutable_window() = window;
    }
    return Begin(std::move(stage));
  }

  absl::Status FinishEncoding() {
    v1::Encoding& encoding = *plan_.mutable_encoding();
    std::vector<std::string> notes;
    for (size_t i = 0; i < fits_.size(); ++i) {
      if (!fits_[i].empty()) {
        ABSL_ASSIGN_OR_RETURN(*encoding.add_features(),
                              fits_[i].Finish(fitted_rows_, notes));
      } else if (spec().features().empty()) {
        plan_.add_empty_columns(candidates_[i]);
      } else {
        return BadInput(
            "data.features: the column %s has no values; remove it from this "
            "list",
            Quoted(candidates_[i]));
      }
    }
    AddNotes(notes);
    if (const int64_t limit = IdLimit(job_); limit > 0)
      encoding.set_id_limit(limit);
    if (spec().has_text())
      ABSL_RETURN_IF_ERROR(FinishText(*encoding.mutable_text()));
    if (encoding.features().empty() && !encoding.has_text()) {
      return BadInput("data: no column is left to learn from; %s has %s",
                      plan_.train().files(0).path(),
                      QuotedList(std::vector(encoding.columns().begin(),
                                             encoding.columns().end())));
    }
    std::vector<NumberStatistics> targets;
    for (const ColumnFit& target : targets_) {
      ABSL_RETURN_IF_ERROR(target.CheckNumbers());
      targets.push_back(target.statistics());
    }
    ABSL_RETURN_IF_ERROR(FitLabel(job_, classes_, targets, encoding));
    if (IsClassifier(job_) && MergesClasses())
      encoding.mutable_label()->mutable_classes()->set_merge_spellings(true);
    return absl::OkStatus();
  }

  absl::Status FinishText(v1::TextEncoding& text) const {
    *text.mutable_columns() = spec().text().columns();
    if (!spec().text().has_encoder()) return words_.Finish(spec().text(), text);
    *text.mutable_encoder() = storage_.options().upload.encoder();
    return absl::OkStatus();
  }

  absl::Status Validate() {
    ABSL_RETURN_IF_ERROR(inherits_
                             ? GrowEncoding(job_, new_values_, words_, plan_)
                             : FinishEncoding());
    ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                          BuildArchitecture(job_, plan_.encoding()));
    plan_.set_weight_count(architecture.network.weight_count());
    ABSL_RETURN_IF_ERROR(WeighClasses(job_, classes_, plan_));
    Stage stage = {.name = "checking the validation rows",
                   .set = kValidation,
                   .then = [this] { return Finish(); }};
    v1::Encoding& tried = *stage.task.mutable_try_encoding() = plan_.encoding();
    // An output that no training row names is no class, unless the job says so.
    if (IsClassifier(job_) && !inherits_ && spec().classes().empty()) {
      v1::Categories& seen = *tried.mutable_label()->mutable_classes();
      seen.clear_values();
      for (const v1::ValueCount& each : classes_.Sorted())
        seen.add_values(each.value());
    }
    return Begin(std::move(stage));
  }

  void NoteTotalRows() {
    std::vector<std::string_view> paths;
    for (const v1::DataFiles* set : sets_) {
      for (const v1::DataFile& file : set->files()) {
        if (file.csv().total_row()) paths.push_back(file.path());
      }
    }
    if (paths.empty()) return;
    plan_.add_notes(absl::StrFormat(
        "the last row of %s%s holds totals, and is left out; set "
        "data.csv.total_row: false if it is data",
        paths[0],
        paths.size() > 1 ? " and of " + Counted(paths.size() - 1, "other file")
                         : ""));
  }

  absl::Status Finish() {
    const int64_t apart = plan_.validation().labelled_rows();
    if (!spec().validation().empty() && apart == 0) {
      return BadInput(
          "data.validation: no row has a value in the label column %s",
          Quoted(spec().label(0)));
    }
    plan_.set_validation_rows(plan_.validation_rows() + apart);
    NoteUncheckedOrder(spec(), plan_);
    NoteTotalRows();
    for (size_t i = 0; i < unseen_.size(); ++i) {
      if (unseen_[i].count() > 0) {
        plan_.add_notes("data.validation, " +
                        UnseenNote(plan_.encoding().features(i), unseen_[i]));
      }
    }
    ABSL_RETURN_IF_ERROR(
        ChooseStreaming(job_, classes_, label_changes_, plan_));
    ABSL_RETURN_IF_ERROR(CheckPlan(job_, plan_));
    done_ = true;
    return absl::OkStatus();
  }

  const Storage& storage_;
  const v1::JobSpec job_;
  const bool inherits_;
  v1::Plan plan_;
  const std::array<v1::DataFiles*, kSets> sets_ = {
      plan_.mutable_train(), plan_.mutable_validation(),
      plan_.mutable_train_labels(), plan_.mutable_validation_labels()};
  Stage stage_;
  int64_t merged_ = 0;
  bool done_ = false;

  std::vector<std::string> candidates_;
  // Of the candidates that are not named as categorical, and then of order_by.
  std::vector<v1::ColumnEvidence> evidence_;
  std::vector<ColumnFit> fits_;
  int64_t fitted_rows_ = 0;
  WordCounts words_;
  std::vector<ValueCounts> new_values_;  // For each feature, under init_from.
  ValueCounts classes_;
  PlacedTexts doubtful_labels_;
  int64_t label_changes_ = 0;
  std::vector<v1::ValueCount> unseen_;  // For each feature, in data.validation.
  std::vector<ColumnFit> targets_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Planner>> Planner::Start(
    const Storage& storage, const v1::JobSpec& job,
    const v1::Encoding* inherited) {
  auto planner = std::make_unique<StagedPlanner>(storage, job, inherited);
  ABSL_RETURN_IF_ERROR(planner->Start());
  return planner;
}

absl::StatusOr<v1::Plan> MakePlan(
    const Storage& storage, const v1::JobSpec& job,
    const v1::Encoding* inherited, int threads,
    absl::FunctionRef<void(const v1::FirstPassProgress&)> show) {
  ABSL_ASSIGN_OR_RETURN(const auto planner,
                        Planner::Start(storage, job, inherited));
  for (int64_t next = 0; !planner->plan();) {
    show(planner->progress());
    std::vector<v1::ScanTask> tasks;
    while (next < planner->tasks() && std::ssize(tasks) < 4 * threads)
      tasks.push_back(planner->Task(next++));
    ABSL_ASSIGN_OR_RETURN(
        const std::vector<v1::ScanResult> results,
        RunScanTasks(storage, job, tasks, threads, NeverInterrupted));
    for (const v1::ScanResult& result : results) {
      ABSL_RETURN_IF_ERROR(ErrorOf(result));
      ABSL_RETURN_IF_ERROR(planner->Merge(result));
    }
  }
  return *planner->plan();
}

}  // namespace lockstep
