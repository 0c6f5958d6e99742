#include "client/scoring/predictions.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/scoring/forecasts.h"
#include "client/scoring/prediction_queue.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"

namespace lockstep::client {
namespace {

// Chooses the format by the output's name. CSV is written in the dialect of the
// `input`, unless the name calls for another delimiter.
absl::StatusOr<std::unique_ptr<TableWriter>> NewWriter(
    const PredictionOptions& options, const TableFile& input,
    TableWriter::Sink sink) {
  const auto named = [&](std::string_view ending) {
    return absl::EndsWithIgnoreCase(options.output, ending);
  };
  if (named(".parquet") || named(".parq") || named(".pq"))
    return TableWriter::Parquet(std::move(sink));
  if (options.encoded)
    return BadInput("--encoded: needs Parquet output; add -o FILE.parquet");
  if (std::ranges::any_of(
          std::array{".gz", ".bz2", ".zst", ".lz4", ".snappy", ".deflate",
                     ".zip", ".xz", ".xls", ".xlsx", ".json", ".jsonl",
                     ".ndjson", ".feather", ".arrow", ".orc", ".avro", ".npy"},
          named)) {
    return BadInput(
        "cannot write %s: predictions are plain CSV or Parquet; end the name "
        "in .csv, .tsv or .parquet",
        options.output);
  }
  const char delimiter = named(".tsv") ? '\t'
                         : named(".csv") && input.Delimiter() == '\t'
                             ? ','
                             : input.Delimiter();
  return TableWriter::Csv(
      std::move(sink), {delimiter, input.HasDecimalComma(), !options.verbatim});
}

bool KeepsAll(const PredictionOptions& options) {
  return options.keep.empty() && !options.keep_none;
}

// The file's columns that the model reads as images.
std::vector<int> ImagesIn(const TableFile& file, const v1::Encoding& encoding) {
  std::vector<int> columns;
  for (const v1::Feature& feature : encoding.features()) {
    const int column =
        feature.has_image() ? file.names().Find(feature.column()) : -1;
    if (column >= 0) columns.push_back(column);
  }
  return columns;
}

// All the first file's columns, but for the bytes of images. A folder gives its
// `path`, and its `label` if all the inputs have one.
absl::StatusOr<std::vector<std::string>> UsualColumns(const InputFiles& inputs,
                                                      const TableFile& first) {
  std::vector<std::string> names = TopNames(first);
  for (const int column : ImagesIn(first, inputs.info().encoding())) {
    if (first.FileFormOf(column) == FileForm::kBytes)
      std::erase(names, first.columns()[column]);
  }
  if (!first.file().has_images()) return names;
  names = {"path", "label"};
  ABSL_RETURN_IF_ERROR(inputs.ForEachFile([&](TableFile& file) {
    if (file.names().Find("label") < 0) names = {"path"};
    return absl::OkStatus();
  }));
  return names;
}

// The names of the input columns to copy: the usual ones, or those that --keep
// lists.
absl::StatusOr<std::vector<std::string>> KeptColumns(
    const PredictionOptions& options, const InputFiles& inputs,
    const TableFile& first) {
  if (KeepsAll(options)) return UsualColumns(inputs, first);
  std::vector<std::string> kept;
  absl::flat_hash_set<std::string> seen;
  for (const std::string& word : options.keep) {
    // A column's own name may have a comma in it.
    std::vector<std::string> names = {word};
    if (first.names().Find(word) == ColumnNames::kAbsent)
      names = absl::StrSplit(word, ',');
    for (const std::string& name : names) {
      if (seen.emplace(Trim(name)).second) kept.emplace_back(Trim(name));
    }
  }
  if (const auto found = first.Find(kept); !found.ok())
    return BadInput("--keep: %s", found.status().message());
  return kept;
}

// Refuses a new column whose name another column of the output has.
absl::Status CheckNames(const TableFile& first,
                        const std::vector<std::string>& kept,
                        absl::Span<const AddedColumn> added) {
  absl::flat_hash_map<std::string_view, int> uses;
  for (const AddedColumn& column : added) ++uses[column.name];
  const absl::flat_hash_set<std::string_view> taken(kept.begin(), kept.end());
  for (const AddedColumn& column : added) {
    if (uses[column.name] > 1) {
      return BadInput(
          "--prediction-column: another new column is called %s; choose "
          "another name",
          Quoted(column.name));
    }
    if (!taken.contains(column.name)) continue;
    return BadInput(
        "%s already has a column %s; leave it out with --keep%s", first.path(),
        Quoted(column.name),
        !column.name.starts_with("probability_") && !column.fixed_size
            ? ", or name the new one with --prediction-column"
            : "");
  }
  return absl::OkStatus();
}

void NoteAbsentLabel(const TableFile& file, const InputFiles& inputs) {
  const v1::ModelInfo& model = inputs.info();
  if (file.HasHeader() || model.job().data().has_labels_from()) return;
  const std::vector<std::string> labels = LabelColumns(model.encoding());
  if (!file.Find(labels).ok()) {
    inputs.Note({absl::StrFormat(
        "%s has no header and %s than the "
        "training data, so it is taken to lack the label, %s",
        file.path(), labels.size() == 1 ? "one column fewer" : "fewer columns",
        QuotedList(labels))});
  }
}

// The file's indices of the `kept` columns, and then of the features.
absl::StatusOr<std::vector<int>> ColumnsToRead(
    const TableFile& file, const std::vector<std::string>& kept,
    const Predictor& predictor) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> features,
                        file.Find(predictor.encoder().Columns()));
  ABSL_ASSIGN_OR_RETURN(std::vector<int> columns, FindKept(file, kept));
  columns.insert(columns.end(), features.begin(), features.end());
  return columns;
}

// Predicts each row on its own, for a model without a window. Returns the
// number of rows.
absl::StatusOr<int64_t> WriteRows(const PredictionOptions& options,
                                  const InputFiles& inputs,
                                  const std::vector<Predictor*>& predictors,
                                  const std::vector<std::string>& kept,
                                  std::vector<AddedColumn> added,
                                  TableWriter& writer) {
  Predictor& first = *predictors.front();
  PredictionQueue queue(
      predictors,
      {IndexRange(kept.size(), first.encoder().Columns().size()),
       IndexRange(0, kept.size()), added},
      writer);
  // A row of totals keeps its place in the output, without a prediction.
  const auto write_total = [&](const Batch& batch) -> absl::Status {
    ABSL_RETURN_IF_ERROR(queue.Drain());
    ABSL_RETURN_IF_ERROR(first.PredictPacked(std::vector<const float*>(1),
                                             absl::MakeSpan(added)));
    return writer.Write(batch.Only(IndexRange(0, kept.size())), added);
  };
  int64_t rows = 0;
  ABSL_RETURN_IF_ERROR(inputs.ForEachFile([&](TableFile& file) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns,
                          ColumnsToRead(file, kept, first));
    const std::vector<int> images = ImagesIn(file, inputs.info().encoding());
    // Few images are already enough work for a thread.
    const auto add_images = [&](Batch& batch) -> absl::Status {
      for (int i = 0; KeepsAll(options) && i < std::ssize(kept); ++i) {
        if (std::ranges::count(images, columns[i]) > 0)
          batch = WithPathsOnly(batch, i);
      }
      for (int64_t begin = 0; begin < batch.rows(); begin += kImagesAtOnce)
        ABSL_RETURN_IF_ERROR(queue.Add(batch.Slice(begin, kImagesAtOnce)));
      return absl::OkStatus();
    };
    absl::Status read =
        file.Scan(columns, {.with_total_row = true}, [&](Batch& batch) {
          if (batch.first_row() == file.TotalRow()) return write_total(batch);
          rows += batch.rows();
          return images.empty() ? queue.Add(batch) : add_images(batch);
        });
    ABSL_RETURN_IF_ERROR(queue.Drain());
    return read;
  }));
  for (size_t i = 1; i < predictors.size(); ++i)
    first.encoder().AddUnseen(predictors[i]->encoder());
  return rows;
}

}  // namespace

absl::StatusOr<int64_t> WritePredictions(const PredictionOptions& options,
                                         const InputFiles& inputs,
                                         PredictorPool& pool,
                                         const TableWriter::Sink& sink) {
  const v1::Encoding& encoding = inputs.info().encoding();
  const PredictionColumnOptions columns = {
      .name = !options.prediction_column.empty() ? options.prediction_column
              : !options.layer.empty()           ? options.layer
                                                 : "prediction",
      .probabilities = options.probabilities,
      .encoded = options.encoded,
      .forecast = options.forecast};
  ABSL_RETURN_IF_ERROR(CheckColumnOptions(inputs.info(), columns)).SetPrepend()
      << "--";
  absl::Status no_rows = BadInput("%s has no rows to predict",
                                  absl::StrJoin(inputs.patterns(), ", "));
  ABSL_ASSIGN_OR_RETURN(const auto first, inputs.FirstFile());
  if (!first) return no_rows;
  ABSL_ASSIGN_OR_RETURN(const auto writer, NewWriter(options, *first, sink));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Predictor*> predictors,
                        pool.CreateParallel(columns, options.layer));
  Predictor* const predictor = predictors.front();
  std::vector<AddedColumn> added = predictor->Columns();
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> kept,
                        KeptColumns(options, inputs, *first));
  if (!options.forecast) {
    ABSL_RETURN_IF_ERROR(CheckNames(*first, kept, added));
    NoteAbsentLabel(*first, inputs);
  }

  ABSL_ASSIGN_OR_RETURN(
      const int64_t rows,
      !encoding.has_window() ? WriteRows(options, inputs, predictors, kept,
                                         std::move(added), *writer)
      : options.forecast
          ? WriteForecast(inputs, *predictor, std::move(added), *writer)
          : WriteSeriesRows(inputs, *predictor, kept, std::move(added),
                            *writer));
  if (rows == 0) return no_rows;
  ABSL_RETURN_IF_ERROR(writer->Close());
  inputs.Note(predictor->encoder().UnseenCategories());
  if (writer->guarded() > 0) {
    inputs.Note(
        {absl::StrFormat("put ' before %s that a spreadsheet would run as a "
                         "formula; --verbatim leaves them",
                         Counted(writer->guarded(), "value"))});
  }
  return rows;
}

}  // namespace lockstep::client
