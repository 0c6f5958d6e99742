#include <algorithm>

#include "absl/status/status_macros.h"
#include "client/commands/commands.h"
#include "client/display/class_report.h"
#include "client/display/output.h"
#include "client/scoring/model_session.h"
#include "client/scoring/series_input.h"
#include "common/base/messages.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/scan/scan_tasks.h"
#include "common/data/storage/file_list.h"
#include "common/job/training_rules.h"
#include "common/predict/model_input.h"

namespace lockstep::client {
namespace {

// Rows without the weight's column all weigh the same.
absl::StatusOr<Predictor*> LoadFor(const TableFile& first,
                                   ModelSession& session) {
  const v1::DataSpec& spec = session.info().job().data();
  const bool weighted = spec.has_weight() && first.Find({spec.weight()}).ok();
  if (spec.has_weight() && !weighted) {
    PrintNotes(
        {absl::StrFormat("%s has no column %s, so the loss is not weighted",
                         first.path(), Quoted(spec.weight()))});
  }
  return session.Load(weighted);
}

absl::StatusOr<Predictor*> ScoreWindows(ModelSession& session) {
  ABSL_ASSIGN_OR_RETURN(const auto first, session.FirstFile());
  if (!first) return nullptr;
  ABSL_ASSIGN_OR_RETURN(Predictor* const predictor, LoadFor(*first, session));
  SeriesTable table(session.info().encoding(), predictor->encoder());
  ABSL_RETURN_IF_ERROR(
      ReadSeries(session, predictor->encoder(), /*with_labels=*/true, table));
  const v1::WindowOptions& options = session.info().job().data().window();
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

absl::StatusOr<Predictor*> ScoreFiles(ModelSession& session) {
  if (session.info().encoding().has_window()) return ScoreWindows(session);
  const std::vector<std::string> labels =
      LabelColumns(session.info().encoding());
  Predictor* predictor = nullptr;
  ABSL_RETURN_IF_ERROR(
      session.ForEachFile([&](TableFile& file) -> absl::Status {
        if (session.info().job().data().has_labels_from() &&
            !file.Find(labels).ok()) {
          return BadInput(
              "%s has no column %s; name the labels' files with --labels-from",
              file.path(), QuotedList(labels));
        }
        if (!predictor) {
          ABSL_ASSIGN_OR_RETURN(predictor, LoadFor(file, session));
        }
        std::vector<std::string> names = predictor->encoder().Columns();
        std::vector<int> label_columns;
        for (const std::string& label : labels) {
          label_columns.push_back(names.size());
          names.push_back(label);
        }
        ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns, file.Find(names));
        return file.Scan(columns, {}, [&](Batch& batch) {
          return predictor->Score(batch, batch.Only(label_columns));
        });
      }));
  return predictor;
}

absl::StatusOr<v1::DataFiles> Outline(const Storage& storage,
                                      const v1::JobSpec& job,
                                      const std::vector<v1::DataFile>& files,
                                      bool labels) {
  v1::ScanTask task;
  task.mutable_files()->mutable_files()->Add(files.begin(), files.end());
  task.mutable_outline()->set_labels(labels);
  ABSL_ASSIGN_OR_RETURN(const auto results, RunScanTasks(storage, job, {task},
                                                         1, NeverInterrupted));
  ABSL_RETURN_IF_ERROR(ErrorOf(results[0]));
  return results[0].files();
}

// As the job's data.labels_from paired the training rows.
absl::StatusOr<Predictor*> ScorePaired(const Arguments& arguments,
                                       ModelSession& session) {
  v1::JobSpec job = session.info().job();
  v1::DataSpec& spec = *job.mutable_data();
  if (!spec.has_labels_from()) {
    return BadInput(
        "--labels-from: the model's job has no data.labels_from to say how "
        "rows pair up");
  }
  ABSL_ASSIGN_OR_RETURN(*spec.mutable_csv(),
                        Overridden(spec.csv(), arguments.overrides));
  const Storage& storage = session.storage();
  ABSL_ASSIGN_OR_RETURN(
      const auto listed,
      ListDataFiles(storage, arguments.labels_from, LabelFileColumns(spec)));
  ABSL_ASSIGN_OR_RETURN(const v1::DataFiles labels,
                        Outline(storage, job, listed, /*labels=*/true));
  ABSL_ASSIGN_OR_RETURN(
      const v1::DataFiles files,
      Outline(storage, job, session.files(), /*labels=*/false));
  ABSL_RETURN_IF_ERROR(
      CheckEqualRows(files, "the data", labels, "--labels-from"));

  Predictor* predictor = nullptr;
  PieceReader reader(storage, job, files, labels);
  for (int piece = 0; piece < std::ssize(reader.pieces()); ++piece) {
    if (!predictor) {
      ABSL_ASSIGN_OR_RETURN(const TableFile* first, reader.FileOf(piece));
      ABSL_ASSIGN_OR_RETURN(predictor, LoadFor(*first, session));
    }
    ABSL_RETURN_IF_ERROR(reader.Read(piece, predictor->encoder().Columns(),
                                     NeverInterrupted,
                                     [&](Batch& values, Batch& own) {
                                       return predictor->Score(values, own);
                                     }));
  }
  ABSL_RETURN_IF_ERROR(session.CheckUnchanged());
  return predictor;
}

}  // namespace

absl::Status Evaluate(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const auto session, ModelSession::Open(arguments));
  ABSL_ASSIGN_OR_RETURN(const Predictor* predictor,
                        arguments.labels_from.empty()
                            ? ScoreFiles(*session)
                            : ScorePaired(arguments, *session));
  const Evaluation result = predictor ? predictor->Evaluate() : Evaluation();
  if (result.rows == 0) {
    return BadInput("no row has a value in the label column %s",
                    Quoted(session->info().encoding().label().column()));
  }
  PrintNotes(predictor->encoder().UnseenCategories());
  const v1::Label& label = session->info().encoding().label();
  const std::string* const positive =
      label.classes().values_size() == 2
          ? &label.classes().values(PositiveIndex(label))
          : nullptr;
  if (arguments.json) {
    Json object = {{"digest", session->info().outcome().digest()},
                   {"rows", result.rows},
                   {"unlabelled_rows", result.unlabelled_rows},
                   {"metrics", MetricsJson(result.metrics)},
                   {"positive_class", positive ? Json(*positive) : Json()}};
    AddClassesJson(session->info().encoding(), result, object);
    PrintJson(object);
    return absl::OkStatus();
  }
  const std::string unit =
      session->info().encoding().has_window() ? "window" : "row";
  Table table = {{unit + "s", Grouped(result.rows)}};
  if (result.unlabelled_rows > 0) {
    table.push_back({"skipped", Counted(result.unlabelled_rows, unit) +
                                    " without a label"});
  }
  if (positive) table.push_back({"positive class", *positive});
  for (const v1::MetricValue& metric : result.metrics)
    table.push_back({metric.name(), NumberText(metric.value())});
  PrintTable(table);
  PrintClasses(session->info().encoding(), result);
  return absl::OkStatus();
}

}  // namespace lockstep::client
