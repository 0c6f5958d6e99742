#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/cells/canonical_text.h"
#include "common/data/features/kind_detection.h"
#include "common/data/paths/limits.h"
#include "common/data/scan/task_context.h"
#include "common/data/scan/task_kinds.h"

namespace lockstep {
namespace {

// Counts the rows that have one output's labels, and those of each class. It
// also counts how often the class changes from one row to the next, which shows
// whether the data is sorted by it.
class OutputSurvey {
 public:
  explicit OutputSurvey(const OutputConfig& output) : output_(output) {}

  void StartPiece() { last_class_.clear(); }

  absl::Status Add(const Batch& batch, const OutputLabels& labels) {
    rows_ += std::ssize(labels.rows);
    doubtful_.Note(labels.doubtful);
    for (const LabelValues& column : labels.columns) {
      const bool typed = batch.IsTyped(labels.columns[0].column);
      list_rows_ += column.list_rows;
      for (const std::string_view name : column.names) {
        if (name.empty()) continue;
        classes_.Add(typed ? name : WithoutZeroFraction(name));
        if (name == last_class_) continue;
        last_class_ = name;
        ++changes_;
      }
    }
    return classes_.overflows() ? TooManyClassesError(output_.label_key)
                                : absl::OkStatus();
  }

  void Save(v1::ScanResult& result) const {
    v1::LabelSurvey& survey = *result.add_outputs();
    *survey.mutable_classes() = classes_.Sorted();
    doubtful_.Save(*survey.mutable_doubtful());
    survey.set_rows(rows_);
    survey.set_changes(changes_);
    survey.set_multiple_rows(list_rows_);
  }

 private:
  const OutputConfig& output_;
  int64_t rows_ = 0;
  int64_t list_rows_ = 0;
  ValueCounts classes_;
  PlacedTexts doubtful_;
  std::string last_class_;
  int64_t changes_ = 0;
};

absl::Status SurveyPiece(TaskContext& context, int piece,
                         const std::vector<std::string>& columns,
                         std::vector<OutputSurvey>& outputs) {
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
  for (OutputSurvey& output : outputs) output.StartPiece();
  return context.Read(
      piece, read, [&](Batch& values, Batch& label_batch) -> absl::Status {
        label_batch.SetEncodingVersion(context.task().encoding_version());
        ABSL_ASSIGN_OR_RETURN(const Labels labels,
                              context.LabelsOf(label_batch));
        context.CountRows(piece, labels.rows.size(), values.rows());
        for (size_t i = 0; i < outputs.size(); ++i)
          ABSL_RETURN_IF_ERROR(outputs[i].Add(label_batch, labels.outputs[i]));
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
  std::vector<OutputSurvey> outputs(context.config().outputs.begin(),
                                    context.config().outputs.end());
  for (int piece = 0; piece < context.pieces(); ++piece)
    ABSL_RETURN_IF_ERROR(SurveyPiece(context, piece, columns, outputs));
  for (const OutputSurvey& output : outputs) output.Save(context.result());
  return absl::OkStatus();
}

absl::Status TooManyClassesError(std::string_view key) {
  return BadInput(
      "%s: has over %s different values, the limit for classes; to "
      "predict a number, set loss: mse, or the loss's soft_labels: true for "
      "a probability",
      key, Grouped(kMaxCategories));
}

}  // namespace lockstep
