#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/cells/canonical_text.h"
#include "common/data/features/kind_detection.h"
#include "common/data/paths/limits.h"
#include "common/data/scan/task_context.h"
#include "common/data/scan/task_kinds.h"

namespace lockstep {
namespace {

// Counts the rows of each class, and how often the class changes from one row
// to the next, which shows whether the data is sorted by it.
class ClassSurvey {
 public:
  void StartPiece() { last_class_.clear(); }

  absl::Status Add(const Labels& labels, bool typed) {
    doubtful_.Note(labels.doubtful);
    for (const std::string_view name : labels.names) {
      classes_.Add(typed ? name : WithoutZeroFraction(name));
      if (name == last_class_) continue;
      last_class_ = name;
      ++changes_;
    }
    return classes_.overflows() ? TooManyClassesError() : absl::OkStatus();
  }

  void Save(v1::ScanResult& result) const {
    *result.mutable_labels() = classes_.Sorted();
    doubtful_.Save(*result.mutable_doubtful_labels());
    result.set_label_changes(changes_);
  }

 private:
  ValueCounts classes_;
  PlacedTexts doubtful_;
  std::string last_class_;
  int64_t changes_ = 0;
};

absl::Status SurveyPiece(TaskContext& context, int piece,
                         const std::vector<std::string>& columns,
                         ClassSurvey& classes) {
  ABSL_ASSIGN_OR_RETURN(const TableFile* file, context.OpenChecked(piece));
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> found, file->Find(columns));
  // A column is read only if its type does not say what it holds.
  std::vector<std::string> read;
  std::vector<v1::ColumnEvidence*> evidence;
  for (int i = 0; i < std::ssize(columns); ++i) {
    v1::ColumnEvidence& own = *context.result().mutable_evidence(i);
    if (!SurveyType(file->TypeOf(found[i]), own)) continue;
    read.push_back(columns[i]);
    evidence.push_back(&own);
  }
  classes.StartPiece();
  return context.Read(
      piece, read, [&](Batch& values, Batch& label_batch) -> absl::Status {
        label_batch.SetEncodingVersion(context.task().encoding_version());
        ABSL_ASSIGN_OR_RETURN(const Labels labels,
                              context.LabelsOf(label_batch));
        context.CountRows(piece, labels.rows.size(), values.rows());
        ABSL_RETURN_IF_ERROR(classes.Add(labels, label_batch.IsTyped(0)));
        // A window also reads the rows that have no label.
        const std::vector<int> used =
            context.spec().has_window() ? values.AllRows() : labels.rows;
        for (int i = 0; i < std::ssize(evidence); ++i)
          ABSL_RETURN_IF_ERROR(SurveyCells(values, i, used, *evidence[i]));
        return absl::OkStatus();
      });
}

}  // namespace

absl::Status RunSurveyTask(TaskContext& context) {
  const auto& names = context.task().survey().columns();
  const std::vector<std::string> columns(names.begin(), names.end());
  for (size_t i = 0; i < columns.size(); ++i) context.result().add_evidence();
  ClassSurvey classes;
  for (int piece = 0; piece < context.pieces(); ++piece)
    ABSL_RETURN_IF_ERROR(SurveyPiece(context, piece, columns, classes));
  classes.Save(context.result());
  return absl::OkStatus();
}

absl::Status TooManyClassesError() {
  return BadInput(
      "data.label: has over %s different values, the limit for classes; to "
      "predict a number, set loss: mse",
      Grouped(kMaxCategories));
}

}  // namespace lockstep
