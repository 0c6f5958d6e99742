#include "client/display/model_report.h"

#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/display/column_json.h"
#include "client/display/graph_report.h"
#include "client/display/run_settings.h"
#include "client/display/sequence_report.h"
#include "common/base/messages.h"
#include "common/data/columns/kind_table.h"
#include "common/data/columns/scaling.h"
#include "common/data/features/encoding_columns.h"
#include "common/job/job_rules.h"

namespace lockstep::client {
namespace {

// A longer run of columns that have a summary, such as pixels, is one line.
constexpr size_t kLongestRunShown = 40;

std::string EncodingText(const v1::Feature& feature,
                         const ColumnDescription& description) {
  if (feature.constant())
    return "the same in every training row, so it has no effect";
  if (feature.missing_rows() == 0) return description.encoding;
  return absl::StrCat(description.encoding, "; ",
                      Counted(feature.missing_rows(), "gap"), " ",
                      description.missing);
}

// Adds the rows for neighbouring columns of one kind and one input.
void AddColumnRows(absl::Span<const ColumnEncoding> run,
                   const v1::DataSpec& spec, Table& table) {
  const std::string of_input =
      spec.inputs().empty() ? "" : " for " + spec.inputs(run[0].input).name();
  const ColumnKind& kind = run[0].kind;
  const std::string name(kind.traits().name);
  if (const std::string summary = kind.Describe(run[0], spec).summary;
      !summary.empty() && run.size() > kLongestRunShown) {
    int64_t missing = 0;
    for (const ColumnEncoding& column : run)
      missing += column.feature.missing_rows();
    table.push_back({absl::StrCat(run.front().feature.column(), " ... ",
                                  run.back().feature.column()),
                     Counted(run.size(), name) + of_input,
                     absl::StrCat(summary, "; ", Counted(missing, "gap"))});
    return;
  }
  for (const ColumnEncoding& column : run) {
    const std::string text =
        EncodingText(column.feature, kind.Describe(column, spec));
    for (const std::string& source : kind.Sources(column))
      table.push_back({source, name + of_input, text});
  }
}

std::string LabelText(const ModelOutput& output, const v1::Label& label) {
  if (label.multiple())
    return "any number of the classes " + QuotedList(output.Classes());
  if (label.has_tags_of())
    return "for each word, one of the tags " + QuotedList(output.Classes());
  if (label.has_classes()) {
    const std::string positive = output.PositiveClass();
    return "classes " + QuotedList(Names(label.classes())) +
           (positive.empty() ? ""
                             : "; the positive one is " + Quoted(positive));
  }
  std::string each = ScalingText(label.number());
  if (output.meaning.soft_labels) each = "a probability";
  if (label.has_class_count()) {
    each = absl::StrCat("a class from 0 to ", label.class_count() - 1);
    if (label.has_ignored_class())
      absl::StrAppend(&each, ", or ", label.ignored_class(), " to skip it");
  }
  return label.shape().empty()
             ? each
             : absl::StrCat(
                   "an array ",
                   ShapeText({label.shape().begin(), label.shape().end()}),
                   ", each ", each);
}

void AddLabelRows(const ModelOutput& output, Table& table) {
  const v1::Output& spec = output.job.spec;
  const std::string of_output =
      spec.name().empty() ? "" : " for " + spec.name();
  if (!spec.weight().empty())
    table.push_back({spec.weight(), "weight" + of_output, "of the row's loss"});
  for (const v1::Label* label : output.target.labels) {
    if (!HasColumn(*label)) continue;
    table.push_back(
        {label->column(), "label" + of_output, LabelText(output, *label)});
  }
}

std::vector<std::string> UnusedColumns(const v1::JobSpec& job,
                                       const v1::Encoding& encoding) {
  std::set<std::string> used = {job.data().labels_from().key()};
  for (const JobOutput& output : OutputsOf(job)) {
    used.insert(output.spec.weight());
    used.insert(output.spec.label().begin(), output.spec.label().end());
  }
  for (const auto& columns :
       {FeatureColumns(encoding), KeyColumns(encoding.window())})
    used.insert(columns.begin(), columns.end());
  std::vector<std::string> unused(encoding.columns().begin(),
                                  encoding.columns().end());
  std::erase_if(
      unused, [&](const std::string& column) { return used.contains(column); });
  return unused;
}

Table ColumnTable(const v1::JobSpec& job, const v1::Encoding& encoding) {
  Table table = {{"column", "use", "encoding"}};
  AddKeyColumns(encoding.window(), table);
  const std::vector<ColumnEncoding> columns =
      ColumnEncodingsInRowOrder(encoding);
  for (size_t first = 0, end = 0; first < columns.size(); first = end) {
    while (end < columns.size() && &columns[end].kind == &columns[first].kind &&
           columns[end].input == columns[first].input)
      ++end;
    AddColumnRows({&columns[first], end - first}, job.data(), table);
  }
  for (const ModelOutput& output : ModelOutputs(job, encoding))
    AddLabelRows(output, table);
  return table;
}

// The report has the text under a key of its own, so this leaves it out.
Json FeaturesJson(const v1::Encoding& encoding, const v1::DataSpec& spec) {
  const std::vector<NetworkInput> inputs = NetworkInputs(encoding);
  Json features = Json::array();
  for (const ColumnEncoding& column : ColumnEncodings(encoding)) {
    if (column.index >= encoding.features_size()) break;
    Json object = ColumnJson(column.feature.column(), column.kind.traits().name,
                             column.kind.Describe(column, spec).fields);
    object["input"] = inputs[column.input].name;
    object["constant"] = column.feature.constant();
    object["missing_rows"] = column.feature.missing_rows();
    features.push_back(std::move(object));
  }
  return features;
}

}  // namespace

void PrintDesign(const v1::JobSpec& job, const v1::Encoding& encoding,
                 const ModelGraph& graph) {
  PrintTable(ColumnTable(job, encoding));
  if (const auto unused = UnusedColumns(job, encoding); !unused.empty()) {
    std::cout << "not used (left out by the job, or empty): "
              << QuotedList(unused) << '\n';
  }
  std::cout << SequenceText(job, encoding) << '\n';
  PrintGraph(job, encoding, graph);
}

Json DesignJson(const v1::JobSpec& job, const v1::Encoding& encoding,
                const ModelGraph& graph) {
  const Json parts = GraphJson(job, encoding, graph);
  Json labels = Json::array();
  for (const Json& output : parts["outputs"]) {
    labels.insert(labels.end(), output["labels"].begin(),
                  output["labels"].end());
  }
  const Json& first = parts["outputs"][0];
  const Json texts = TextsJson(encoding);
  Json object = {{"name", job.name()},
                 {"features", FeaturesJson(encoding, job.data())},
                 {"label", labels.empty() ? Json() : labels[0]},
                 {"labels", labels},
                 {"positive_class", first["positive_class"]},
                 {"weight_column", first["weight_column"]},
                 {"unused_columns", UnusedColumns(job, encoding)},
                 {"input_shape", graph.input().shape()},
                 {"weights", graph.weight_count()},
                 {"text", texts.empty() ? Json() : texts[0]},
                 {"texts", texts},
                 {"window", WindowJson(job)},
                 {"loss", first["loss"]}};
  object.update(parts);
  return object;
}

void PrintModel(const Model& model, bool json) {
  const v1::ModelInfo& info = model.info;
  const v1::Outcome& outcome = info.outcome();
  if (json) {
    Json object = DesignJson(info.job(), info.encoding(), model.graph);
    object.update({{"digest", outcome.digest()},
                   {"rows", info.train_rows()},
                   {"steps", outcome.steps()},
                   {"epochs", outcome.epochs()},
                   {"delivered_epoch", outcome.delivered_epoch()},
                   {"metrics", MetricsJson(outcome.metrics())},
                   {"settings", SettingsJson(info.job())},
                   {"numerics_version", info.numerics_version()}});
    PrintJson(object);
    return;
  }
  Table table = {
      {"name", info.job().name()},
      {"trained", absl::StrFormat(
                      "for %s (%s) on %s%s", Counted(outcome.epochs(), "epoch"),
                      Counted(outcome.steps(), "step"),
                      Counted(info.train_rows(), ExampleName(info.job())),
                      outcome.delivered_epoch() > 0
                          ? absl::StrCat("; the weights are from epoch ",
                                         outcome.delivered_epoch())
                          : "")},
      {"metrics", MetricsText(outcome.metrics())},
      {"digest", outcome.digest()}};
  for (const std::string& setting : Assignments(SettingsJson(info.job())))
    table.push_back({"setting", setting});
  PrintTable(table);
  std::cout << '\n';
  PrintDesign(info.job(), info.encoding(), model.graph);
}

}  // namespace lockstep::client
