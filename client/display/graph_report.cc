#include "client/display/graph_report.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/display/column_json.h"
#include "common/base/messages.h"
#include "common/data/columns/kind_table.h"
#include "common/data/columns/scaling.h"
#include "common/data/features/encoding_columns.h"
#include "common/job/job_rules.h"
#include "common/job/wiring.h"

namespace lockstep::client {
namespace {

// For each layer that uses another's weights, the name of that one.
std::map<std::string, std::string> WeightOwners(const Wiring& wiring,
                                                const ModelGraph& graph) {
  std::set<std::string> with_weights;
  for (const Parameter& each : graph.parameters())
    with_weights.insert(each.LayerName());
  std::map<std::string, std::string> owners;
  for (const WiredLayer& layer : wiring.layers) {
    const WiredLayer& owner = wiring.layers[layer.weights_of];
    if (&owner != &layer && with_weights.contains(owner.name))
      owners[layer.name] = owner.name;
  }
  return owners;
}

bool IsInputLayer(const LayerSummary& layer) { return layer.kind == "input"; }

// Whether each layer reads the one before it, and is named for its kind.
bool IsPlainStack(const std::vector<LayerSummary>& layers) {
  for (size_t i = 0; i < layers.size(); ++i) {
    if (!layers[i].name.starts_with(layers[i].kind) ||
        (i > 0 && layers[i].inputs != std::vector{layers[i - 1].name}))
      return false;
  }
  return true;
}

std::string WeightsText(int64_t weights, int64_t frozen) {
  if (frozen == 0) return Grouped(weights);
  return absl::StrCat(Grouped(weights), " (",
                      frozen < weights ? Grouped(frozen) + " " : "",
                      "not trained)");
}

Table LayerTable(const Wiring& wiring, const ModelGraph& graph) {
  const std::map<std::string, std::string> owners = WeightOwners(wiring, graph);
  Table table = {{"layer", "kind", "reads", "output", "weights"}};
  int64_t frozen = 0;
  for (const LayerSummary& layer : graph.layers()) {
    const auto owner = owners.find(layer.name);
    table.push_back({layer.name, layer.kind, absl::StrJoin(layer.inputs, ", "),
                     ShapeText(layer.output.shape()),
                     IsInputLayer(layer) ? ""
                     : owner != owners.end()
                         ? "those of " + owner->second
                         : WeightsText(layer.weights, layer.frozen)});
    frozen += layer.frozen;
  }
  table.push_back(
      {"total", "", "", "", WeightsText(graph.weight_count(), frozen)});
  if (!IsPlainStack(graph.layers())) return table;
  for (auto& row : table) row.erase(row.begin() + 1, row.begin() + 3);
  return table;
}

std::string LossUnits(const ModelOutput& output) {
  const v1::Loss& loss = output.job.spec.loss();
  if (output.job.by_graph) return "its own units";
  if (IsClassifier(loss) || loss.has_poisson() || loss.has_in_batch_softmax())
    return "nats";
  if (loss.has_cosine_similarity()) return "minus the cosine";
  if (output.label().has_reconstructs()) return "the encoded input's units";
  return IsIdentity(output.label().number())
             ? "the label's own units"
             : "standard deviations of the label";
}

Table OutputTable(const Wiring& wiring,
                  const std::vector<ModelOutput>& outputs) {
  Table table = {{"output", "layer", "label", "loss", "weight", "measured in"}};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const v1::Output& spec = outputs[i].job.spec;
    const std::vector<std::string> columns = outputs[i].Columns();
    table.push_back(
        {spec.name().empty() ? "-" : spec.name(),
         wiring.layers[wiring.outputs[i]].name,
         spec.has_reconstructs() ? "reconstructs " + spec.reconstructs()
         : columns.empty()       ? "-"
         : columns.size() < 4    ? absl::StrJoin(columns, ", ")
                                 : columns.front() + " ... " + columns.back(),
         LossName(outputs[i].job), absl::StrCat(spec.loss_weight()),
         LossUnits(outputs[i])});
  }
  return table;
}

Json InputsJson(const v1::Encoding& encoding, const ModelGraph& graph) {
  Json inputs = Json::array();
  for (const NetworkInput& input : NetworkInputs(encoding)) {
    const Value value = graph.InputNamed(input.name);
    inputs.push_back({{"name", input.name},
                      {"shape", value.shape()},
                      {"columns", Json::array()}});
  }
  for (const ColumnEncoding& column : ColumnEncodingsInRowOrder(encoding)) {
    for (const std::string& source : column.kind.Sources(column))
      inputs[column.input]["columns"].push_back(source);
  }
  return inputs;
}

Json LayersJson(const Wiring& wiring, const ModelGraph& graph) {
  std::map<std::string, std::string> owners = WeightOwners(wiring, graph);
  Json layers = Json::array();
  for (const LayerSummary& layer : graph.layers()) {
    if (IsInputLayer(layer)) continue;
    layers.push_back({{"name", layer.name},
                      {"kind", layer.kind},
                      {"inputs", layer.inputs},
                      {"output_shape", layer.output.shape()},
                      {"weights", layer.weights},
                      {"frozen", layer.frozen},
                      {"same_weights_as", TextOrNull(owners[layer.name])}});
  }
  return layers;
}

Json LabelJson(const v1::Label& label) {
  if (label.has_classes()) {
    return {{"column", label.column()},
            {"kind", label.multiple()      ? "multi_label"
                     : label.has_tags_of() ? "tags"
                                           : "category"},
            {"values", label.classes().values()}};
  }
  Json object =
      ColumnJson(label.column(), label.shape().empty() ? "number" : "array",
                 ScalingFields(label.number()));
  if (!label.shape().empty()) object["shape"] = label.shape();
  return object;
}

Json OutputJson(const ModelOutput& output, const std::string& layer,
                const Shape& shape) {
  const v1::Output& spec = output.job.spec;
  Json object = {
      {"name", TextOrNull(spec.name())},
      {"layer", layer},
      {"shape", shape},
      {"loss", LossName(output.job)},
      {"loss_weight", spec.loss_weight()},
      {"soft_labels", output.meaning.soft_labels},
      {"class_indices", HasClassIndices(spec.loss())},
      {"reconstructs", TextOrNull(spec.reconstructs())},
      {"labels", Json::array()},
      {"classes", output.PicksClasses() ? Json(output.Classes()) : Json()},
      {"positive_class", TextOrNull(output.PositiveClass())},
      {"weight_column", TextOrNull(spec.weight())},
      {"metrics", Json::array()}};
  for (const v1::Label* label : output.target.labels) {
    if (HasColumn(*label)) object["labels"].push_back(LabelJson(*label));
  }
  for (const v1::Metric& metric : spec.metrics())
    object["metrics"].push_back(output.job.MetricName(CaseName(metric)));
  return object;
}

}  // namespace

void PrintGraph(const v1::JobSpec& job, const v1::Encoding& encoding,
                const ModelGraph& graph) {
  const Wiring wiring = *Wiring::Of(job);
  const std::vector<ModelOutput> outputs = ModelOutputs(job, encoding);
  PrintTable(LayerTable(wiring, graph));
  std::cout << '\n';
  if (job.outputs().empty()) {
    std::cout << "The loss is " << CaseName(job.loss()) << ", measured in "
              << LossUnits(outputs[0]) << ".\n";
    return;
  }
  PrintTable(OutputTable(wiring, outputs));
}

Json GraphJson(const v1::JobSpec& job, const v1::Encoding& encoding,
               const ModelGraph& graph) {
  const Wiring wiring = *Wiring::Of(job);
  Json outputs = Json::array();
  for (const ModelOutput& output : ModelOutputs(job, encoding)) {
    const size_t i = outputs.size();
    outputs.push_back(OutputJson(output, wiring.layers[wiring.outputs[i]].name,
                                 graph.outputs()[i].shape()));
  }
  return {{"inputs", InputsJson(encoding, graph)},
          {"layers", LayersJson(wiring, graph)},
          {"outputs", std::move(outputs)}};
}

}  // namespace lockstep::client
