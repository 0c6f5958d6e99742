#include "client/display/model_report.h"

#include <iostream>
#include <set>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/display/run_settings.h"
#include "client/display/sequence_report.h"
#include "common/base/messages.h"
#include "common/data/columns/kind_table.h"
#include "common/data/columns/scaling.h"
#include "common/data/features/encoding_columns.h"
#include "common/job/job_rules.h"
#include "common/job/training_rules.h"

namespace lockstep::client {
namespace {

// A longer run of columns that have a summary, such as pixels, is one line.
constexpr size_t kLongestRunShown = 40;

// Empty unless there are two classes.
std::string PositiveClass(const v1::Label& label) {
  if (label.classes().values_size() != 2) return "";
  return label.classes().values(PositiveIndex(label));
}

std::string EncodingText(const v1::Feature& feature,
                         const ColumnDescription& description) {
  if (feature.constant())
    return "the same in every training row, so it has no effect";
  if (feature.missing_rows() == 0) return description.encoding;
  return absl::StrCat(description.encoding, "; ",
                      Counted(feature.missing_rows(), "gap"), " ",
                      description.missing);
}

// Adds the rows for neighbouring columns of one kind.
void AddColumnRows(absl::Span<const ColumnEncoding> run,
                   const v1::DataSpec& spec, Table& table) {
  const ColumnKind& kind = run[0].kind;
  const std::string name(kind.traits().name);
  if (const std::string summary = kind.Describe(run[0], spec).summary;
      !summary.empty() && run.size() > kLongestRunShown) {
    int64_t missing = 0;
    for (const ColumnEncoding& column : run)
      missing += column.feature.missing_rows();
    table.push_back({absl::StrCat(run.front().feature.column(), " ... ",
                                  run.back().feature.column()),
                     Counted(run.size(), name),
                     absl::StrCat(summary, "; ", Counted(missing, "gap"))});
    return;
  }
  for (const ColumnEncoding& column : run) {
    const std::string text =
        EncodingText(column.feature, kind.Describe(column, spec));
    for (const std::string& source : kind.Sources(column))
      table.push_back({source, name, text});
  }
}

std::string ClassesText(const v1::Label& label) {
  const std::string positive = PositiveClass(label);
  return "classes " + QuotedList(Names(label.classes())) +
         (positive.empty() ? "" : "; the positive one is " + Quoted(positive));
}

std::vector<std::string> UnusedColumns(const v1::JobSpec& job,
                                       const v1::Encoding& encoding) {
  std::set<std::string> used = {job.data().weight(),
                                job.data().labels_from().key()};
  used.insert(job.data().label().begin(), job.data().label().end());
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
    while (end < columns.size() && &columns[end].kind == &columns[first].kind)
      ++end;
    AddColumnRows({&columns[first], end - first}, job.data(), table);
  }
  if (job.data().has_weight())
    table.push_back({job.data().weight(), "weight", "of the row's loss"});
  for (int i = 0; i <= encoding.more_labels_size(); ++i) {
    const v1::Label& label = LabelAt(encoding, i);
    table.push_back({label.column(), "label",
                     label.has_classes() ? ClassesText(label)
                                         : ScalingText(label.number())});
  }
  return table;
}

std::string LossUnits(const v1::Label& label) {
  if (label.has_classes()) return "nats";
  return IsIdentity(label.number()) ? "the label's own units"
                                    : "standard deviations of the label";
}

struct FieldToJson {
  Json operator()(std::monostate /*null*/) const { return {}; }
  template <typename Value>
  Json operator()(const Value& value) const {
    return value;
  }
};

Json ColumnJson(std::string_view column, std::string_view kind,
                const ColumnDescription::Fields& fields) {
  Json object = {{"column", column}, {"kind", kind}};
  for (const auto& [name, value] : fields)
    object[std::string(name)] = std::visit(FieldToJson(), value);
  return object;
}

Json LabelJson(const v1::Label& label) {
  return label.has_classes() ? ColumnJson(label.column(), "category",
                                          {{"values", Names(label.classes())}})
                             : ColumnJson(label.column(), "number",
                                          ScalingFields(label.number()));
}

// The report has the text under a key of its own, so this leaves it out.
Json FeaturesJson(const v1::Encoding& encoding, const v1::DataSpec& spec) {
  Json features = Json::array();
  for (const ColumnEncoding& column : ColumnEncodings(encoding)) {
    if (column.index >= encoding.features_size()) break;
    Json object = ColumnJson(column.feature.column(), column.kind.traits().name,
                             column.kind.Describe(column, spec).fields);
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
  std::cout << SequenceText(job, encoding);
  Table layers = {{"layer", "output", "weights"},
                  {"input", ShapeText(graph.input().shape())}};
  for (const LayerSummary& layer : graph.layers()) {
    layers.push_back(
        {layer.name, ShapeText(layer.output.shape()), Grouped(layer.weights)});
  }
  layers.push_back({"total", "", Grouped(graph.weight_count())});
  std::cout << '\n';
  PrintTable(layers);
  std::cout << "\nThe loss is " << CaseName(job.loss()) << ", measured in "
            << LossUnits(encoding.label()) << ".\n";
}

Json DesignJson(const v1::JobSpec& job, const v1::Encoding& encoding,
                const ModelGraph& graph) {
  Json labels = Json::array();
  for (int i = 0; i <= encoding.more_labels_size(); ++i)
    labels.push_back(LabelJson(LabelAt(encoding, i)));
  const std::string positive = PositiveClass(encoding.label());
  Json object = {{"name", job.name()},
                 {"features", FeaturesJson(encoding, job.data())},
                 {"label", labels[0]},
                 {"labels", labels},
                 {"positive_class", positive.empty() ? Json() : Json(positive)},
                 {"weight_column",
                  job.data().has_weight() ? Json(job.data().weight()) : Json()},
                 {"unused_columns", UnusedColumns(job, encoding)},
                 {"input_shape", graph.input().shape()},
                 {"layers", Json::array()},
                 {"weights", graph.weight_count()},
                 {"text", TextJson(encoding)},
                 {"window", WindowJson(job)},
                 {"loss", CaseName(job.loss())}};
  for (const LayerSummary& layer : graph.layers()) {
    object["layers"].push_back({{"name", layer.name},
                                {"output_shape", layer.output.shape()},
                                {"weights", layer.weights}});
  }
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
