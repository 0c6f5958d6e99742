#include "client/scoring/evaluation.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/scoring/label_columns.h"
#include "client/scoring/series_input.h"
#include "common/base/messages.h"
#include "common/data/batch/blank_columns.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/scan/scan_tasks.h"
#include "common/data/storage/file_list.h"
#include "common/interop/delta/delta_tables.h"
#include "common/job/data_needs.h"
#include "common/predict/model_input.h"

namespace lockstep::client {
namespace {

// Makes the predictor that adds up the scores. It weighs the rows as training
// did, unless the `first` file lacks a column of weights.
absl::StatusOr<Predictor*> NewScorer(const TableFile& first,
                                     const InputFiles& inputs,
                                     PredictorPool& pool) {
  std::vector<std::string> weights = WeightColumns(inputs.info().job());
  std::set<std::string> absent;
  for (std::string& weight : weights) {
    if (!weight.empty() && !first.Find({weight}).ok())
      absent.insert(std::exchange(weight, ""));
  }
  for (const std::string& weight : absent) {
    inputs.Note(
        {absl::StrFormat("%s has no column %s, so the loss is not weighted",
                         first.path(), Quoted(weight))});
  }
  return pool.CreateOne(std::move(weights));
}

// This and the other Score functions return the predictor that holds the
// scores, or null if the files have no rows.
absl::StatusOr<Predictor*> ScoreWindows(const InputFiles& inputs,
                                        PredictorPool& pool) {
  ABSL_ASSIGN_OR_RETURN(const auto first, inputs.FirstFile());
  if (!first) return nullptr;
  ABSL_ASSIGN_OR_RETURN(Predictor* const predictor,
                        NewScorer(*first, inputs, pool));
  SeriesTable table(inputs.info().encoding(), predictor->encoder());
  ABSL_RETURN_IF_ERROR(
      ReadSeries(inputs, predictor->encoder(), SeriesLabels::kAll, table));
  const v1::WindowOptions& options = inputs.info().job().data().window();
  const Windows windows = table.Cut(options, 0);
  if (windows.counts.longest_series() < options.length() + options.horizon()) {
    return BadInput(
        "a window and its horizon take %s, but the longest series has %s; add "
        "the rows before it",
        Counted(options.length() + options.horizon(), "row"),
        Grouped(windows.counts.longest_series()));
  }
  std::vector<const float*> examples(windows.train.size());
  for (size_t i = 0; i < examples.size(); ++i)
    examples[i] = table.RowAt(windows.train[i]);
  ABSL_RETURN_IF_ERROR(
      predictor->ScorePacked(examples, windows.counts.skipped()));
  return predictor;
}

absl::StatusOr<Predictor*> ScoreFiles(const InputFiles& inputs,
                                      PredictorPool& pool) {
  if (inputs.info().encoding().has_window()) return ScoreWindows(inputs, pool);
  const std::vector<std::string> labels =
      LabelColumns(inputs.info().encoding());
  Predictor* predictor = nullptr;
  ABSL_RETURN_IF_ERROR(inputs.ForEachFile([&](TableFile& file) -> absl::Status {
    if (inputs.info().job().data().has_labels_from() &&
        !file.Find(labels).ok()) {
      return BadInput(
          "%s has no column %s; name the labels' files with --labels-from",
          file.path(), QuotedList(labels));
    }
    if (!predictor) {
      ABSL_ASSIGN_OR_RETURN(predictor, NewScorer(file, inputs, pool));
    }
    std::vector<std::string> names = predictor->encoder().Columns();
    const std::vector<int> label_columns = AddLabelColumns(inputs, file, names);
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns, file.Find(names));
    return file.Scan(columns, {}, [&](Batch& batch) {
      return predictor->Score(batch, OnlyOrBlank(batch, label_columns));
    });
  }));
  return predictor;
}

// Counts the files' rows and cuts them into pieces, as the first pass does.
absl::StatusOr<v1::DataFiles> Outline(const Storage& storage,
                                      const v1::JobSpec& job,
                                      const std::vector<v1::DataFile>& files,
                                      bool labels) {
  v1::ScanTask task;
  task.mutable_files()->mutable_files()->Add(files.begin(), files.end());
  task.mutable_outline()->set_labels(labels);
  ABSL_ASSIGN_OR_RETURN(
      const auto results,
      RunScanTasks(storage, DataConfigOf(job), {task}, 1, NeverInterrupted));
  ABSL_RETURN_IF_ERROR(ErrorOf(results[0]));
  return results[0].files();
}

// Pairs the rows with the labels in other files, in the way that the job's
// data.labels_from paired the training rows.
absl::StatusOr<Predictor*> ScorePaired(
    const InputFiles& inputs, const std::vector<std::string>& labels_from,
    PredictorPool& pool) {
  v1::JobSpec job = inputs.info().job();
  v1::DataSpec& spec = *job.mutable_data();
  if (!spec.has_labels_from()) {
    return BadInput(
        "--labels-from: the model's job has no data.labels_from to say how "
        "rows pair up");
  }
  ABSL_ASSIGN_OR_RETURN(*spec.mutable_csv(),
                        CsvWithOverrides(spec.csv(), inputs.overrides()));
  const Storage& storage = inputs.storage();
  // The data's snapshots come first, and so keep their indices.
  std::vector<std::string> paths = inputs.patterns();
  paths.insert(paths.end(), labels_from.begin(), labels_from.end());
  ABSL_ASSIGN_OR_RETURN(*spec.mutable_snapshots(),
                        PinTables(paths, inputs.snapshots()));
  ABSL_ASSIGN_OR_RETURN(const auto listed,
                        ListDataFiles(storage, labels_from, spec.snapshots(),
                                      LabelFileColumns(DataConfigOf(job))));
  ABSL_ASSIGN_OR_RETURN(const v1::DataFiles labels,
                        Outline(storage, job, listed, /*labels=*/true));
  ABSL_ASSIGN_OR_RETURN(
      const v1::DataFiles files,
      Outline(storage, job, inputs.files(), /*labels=*/false));
  ABSL_RETURN_IF_ERROR(
      CheckEqualRows(files, "the data", labels, "--labels-from"));

  Predictor* predictor = nullptr;
  // The predictor loads the images, and counts the broken ones.
  DataConfig config = DataConfigOf(job);
  for (InputConfig& input : config.inputs) input.spec.clear_image();
  PieceReader reader(storage, config, files, labels);
  for (int piece = 0; piece < std::ssize(reader.pieces()); ++piece) {
    if (!predictor) {
      ABSL_ASSIGN_OR_RETURN(const TableFile* first, reader.FileOf(piece));
      ABSL_ASSIGN_OR_RETURN(predictor, NewScorer(*first, inputs, pool));
    }
    ABSL_RETURN_IF_ERROR(reader.Read(piece, predictor->encoder().Columns(),
                                     NeverInterrupted,
                                     [&](Batch& values, Batch& own) {
                                       return predictor->Score(values, own);
                                     }));
  }
  ABSL_RETURN_IF_ERROR(inputs.CheckUnchanged());
  return predictor;
}

}  // namespace

absl::StatusOr<Evaluation> EvaluateFiles(
    const InputFiles& inputs, const std::vector<std::string>& labels_from,
    PredictorPool& pool) {
  ABSL_ASSIGN_OR_RETURN(Predictor* const predictor,
                        labels_from.empty()
                            ? ScoreFiles(inputs, pool)
                            : ScorePaired(inputs, labels_from, pool));
  ABSL_ASSIGN_OR_RETURN(Evaluation result,
                        predictor ? predictor->Evaluate() : Evaluation());
  if (predictor) inputs.Note(predictor->encoder().UnseenCategories());
  if (result.rows == 0) {
    const std::vector<std::string> labels =
        LabelColumns(inputs.info().encoding());
    if (labels.empty()) return BadInput("the data has no rows to evaluate");
    return BadInput("no row has a value in the label column %s",
                    QuotedList(labels));
  }
  if (result.all_padding) return AllPaddingError("the data");
  return result;
}

}  // namespace lockstep::client
