#include <algorithm>
#include <iostream>
#include <numeric>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/commands.h"
#include "client/output.h"
#include "common/data/file_list.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/kernels/cpu/thread_pool.h"
#include "common/model/model_input.h"
#include "common/model/predictor.h"
#include "common/os/files.h"
#include "common/text/messages.h"

namespace lockstep::client {
namespace {

struct Session {
  std::unique_ptr<Device> device;
  std::unique_ptr<Predictor> predictor;
  std::vector<std::string> files;
};

absl::StatusOr<Session> OpenSession(const Arguments& arguments) {
  Session session = {.device = NewCpuDevice(arguments.threads > 0
                                                ? arguments.threads
                                                : AvailableCores())};
  ABSL_ASSIGN_OR_RETURN(Model model, LoadModel(arguments.model));
  ABSL_ASSIGN_OR_RETURN(session.predictor,
                        Predictor::Create(*session.device, std::move(model)));
  ABSL_ASSIGN_OR_RETURN(session.files, ListDataFiles(arguments.data));
  return session;
}

void Note(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) std::cerr << "note: " << line << '\n';
}

absl::StatusOr<std::unique_ptr<TableWriter>> NewWriter(
    const Arguments& arguments, const TableFile& input,
    TableWriter::Sink sink) {
  const auto named = [&](std::string_view ending) {
    return absl::EndsWithIgnoreCase(arguments.output, ending);
  };
  if (named(".parquet") || named(".parq") || named(".pq"))
    return TableWriter::Parquet(std::move(sink));
  if (std::ranges::any_of(
          std::array{".gz", ".bz2", ".zst", ".lz4", ".zip", ".xlsx", ".json"},
          named)) {
    return BadInput(
        "cannot write %s: predictions are plain CSV or Parquet; end the name "
        "in .csv, .tsv or .parquet",
        arguments.output);
  }
  const char delimiter = named(".tsv") ? '\t'
                         : named(".csv") && input.Delimiter() == '\t'
                             ? ','
                             : input.Delimiter();
  return TableWriter::Csv(std::move(sink), {delimiter, input.HasDecimalComma(),
                                            !arguments.verbatim});
}

// The first file's columns are the output's. Returns the number of rows.
absl::StatusOr<int64_t> WritePredictions(const Arguments& arguments,
                                         const Session& session,
                                         TableWriter::Sink sink) {
  Predictor& predictor = *session.predictor;
  ABSL_ASSIGN_OR_RETURN(
      const auto first,
      OpenModelInput(predictor.info(), session.files[0], arguments.overrides));
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> features,
                        first->Find(predictor.encoder().FeatureColumns()));
  std::vector<AddedColumn> added =
      predictor.Columns(arguments.column, arguments.probabilities);
  if (arguments.probabilities && added.size() == 1) {
    return BadInput(
        "--probabilities: the model predicts a number, not classes");
  }
  for (const AddedColumn& column : added) {
    if (std::ranges::count(first->columns(), column.name) == 0) continue;
    return BadInput(
        "%s already has a column %s; remove it%s", session.files[0],
        Quoted(column.name),
        &column == added.data() ? ", or name the new one with --column" : "");
  }
  const v1::Encoding& encoding = predictor.info().encoding();
  if (!first->HasHeader() && !first->Find({encoding.label().column()}).ok()) {
    Note(
        {absl::StrFormat("%s has no header and one column fewer than the "
                         "training data, so it is taken to lack the label, %s",
                         session.files[0], Quoted(encoding.label().column()))});
  }
  ABSL_ASSIGN_OR_RETURN(const auto writer,
                        NewWriter(arguments, *first, std::move(sink)));

  int64_t rows = 0;
  for (const std::string& path : session.files) {
    ABSL_ASSIGN_OR_RETURN(
        const auto file,
        OpenModelInput(predictor.info(), path, arguments.overrides));
    std::vector<int> columns(first->columns().size());
    std::iota(columns.begin(), columns.end(), 0);
    if (file->columns() != first->columns()) {
      ABSL_ASSIGN_OR_RETURN(columns, file->Find(first->columns()));
    }
    ABSL_RETURN_IF_ERROR(file->Scan(columns, [&](Batch& batch) -> absl::Status {
      rows += batch.rows();
      ABSL_RETURN_IF_ERROR(
          predictor.Predict(batch, features, absl::MakeSpan(added)));
      return writer->Write(batch, added);
    }));
  }
  if (rows == 0) {
    return BadInput("%s has no rows to predict",
                    absl::StrJoin(arguments.data, ", "));
  }
  ABSL_RETURN_IF_ERROR(writer->Close());
  Note(predictor.encoder().UnseenCategories());
  if (writer->guarded() > 0) {
    Note(
        {absl::StrFormat("put ' before %s that a spreadsheet would run as a "
                         "formula; --verbatim leaves them",
                         Counted(writer->guarded(), "value"))});
  }
  return rows;
}

}  // namespace

absl::Status Predict(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Session session, OpenSession(arguments));
  if (arguments.output.empty()) {
    return WritePredictions(
               arguments, session,
               [](std::string_view bytes) {
                 return std::cout << bytes
                            ? absl::OkStatus()
                            : absl::InternalError(
                                  "cannot write to standard output");
               })
        .status();
  }
  std::vector<std::string> inputs = session.files;
  inputs.push_back(arguments.model);
  ABSL_RETURN_IF_ERROR(CheckOutputPath(arguments.output, inputs));
  ABSL_ASSIGN_OR_RETURN(const auto output,
                        DurableFile::Create(arguments.output));
  ABSL_ASSIGN_OR_RETURN(
      const int64_t rows,
      WritePredictions(arguments, session, [&](std::string_view bytes) {
        return output->Append(bytes);
      }));
  ABSL_RETURN_IF_ERROR(output->Commit());
  std::cerr << "wrote " << Counted(rows, "prediction") << " to "
            << arguments.output << '\n';
  return absl::OkStatus();
}

absl::Status Evaluate(const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Session session, OpenSession(arguments));
  Predictor& predictor = *session.predictor;
  for (const std::string& path : session.files) {
    ABSL_ASSIGN_OR_RETURN(
        const auto file,
        OpenModelInput(predictor.info(), path, arguments.overrides));
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns,
                          file->Find(predictor.encoder().LabelledColumns()));
    ABSL_RETURN_IF_ERROR(file->Scan(
        columns, [&](Batch& batch) { return predictor.Score(batch); }));
  }
  Note(predictor.encoder().UnseenCategories());
  const Evaluation result = predictor.Evaluate();
  if (result.rows == 0) {
    return BadInput("no row has a value in the label column %s",
                    Quoted(predictor.info().encoding().label().column()));
  }
  if (arguments.json) {
    PrintJson({{"digest", predictor.info().outcome().digest()},
               {"rows", result.rows},
               {"unlabelled_rows", result.unlabelled_rows},
               {"metrics", MetricsJson(result.metrics)}});
    return absl::OkStatus();
  }
  Table table = {{"rows", Grouped(result.rows)}};
  if (result.unlabelled_rows > 0) {
    table.push_back({"skipped", Counted(result.unlabelled_rows, "row") +
                                    " without a label"});
  }
  for (const v1::MetricValue& metric : result.metrics)
    table.push_back({metric.name(), NumberText(metric.value())});
  PrintTable(table);
  return absl::OkStatus();
}

}  // namespace lockstep::client
