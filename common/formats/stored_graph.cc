#include "common/formats/stored_graph.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/formats/metadata.h"
#include "common/graph/op_table.h"
#include "common/model/graph_limits.h"
#include "glog/logging.h"
#include "proto/graph.pb.h"

namespace lockstep {
namespace {

constexpr char kGraphKey[] = "graph";
constexpr int64_t kMaxGraphBytes = int64_t{8} << 20;

// Names are shown on terminals, and tensors are found by them.
absl::Status CheckName(const std::string& name) {
  constexpr size_t kLongest = 256;
  if (!name.empty() && name.size() <= kLongest && Printable(name) == name)
    return absl::OkStatus();
  return BadInput("the name %s is not 1 to %d bytes of plain text",
                  Quoted(name), kLongest);
}

// Adds each part of a stored graph to a model, once it has been checked.
class GraphReader {
 public:
  explicit GraphReader(const v1::StoredGraph& stored)
      : stored_(stored),
        model_(Shape(stored.input_shape().begin(), stored.input_shape().end())),
        values_({model_.input()}) {}

  absl::StatusOr<ModelGraph> Read() && {
    ABSL_RETURN_IF_ERROR(model_.graph().status());
    int64_t edges = 0;
    for (const auto& node : stored_.nodes()) edges += node.inputs_size();
    ABSL_RETURN_IF_ERROR(CheckGraphSize(
        std::max({1 + stored_.weights_size() + stored_.nodes_size(),
                  stored_.layers_size(), stored_.outputs_size(),
                  stored_.masks_size()}),
        edges));
    for (const auto& weight : stored_.weights())
      ABSL_RETURN_IF_ERROR(AddWeight(weight));
    for (int i = 0; i < stored_.nodes_size(); ++i) {
      if (const absl::Status added = AddNode(stored_.nodes(i)); !added.ok())
        return BadInput("nodes[%d]: %s", i, added.message());
    }
    for (const auto& layer : stored_.layers())
      ABSL_RETURN_IF_ERROR(AddLayer(layer));
    if (stored_.outputs().empty()) return BadInput("it has no output");
    std::vector<Value> outputs;
    for (const int number : stored_.outputs()) {
      ABSL_ASSIGN_OR_RETURN(outputs.emplace_back(), RowValue(number));
    }
    model_.set_outputs(std::move(outputs));
    for (const auto& mask : stored_.masks())
      ABSL_RETURN_IF_ERROR(AddMask(mask));
    ABSL_RETURN_IF_ERROR(CheckGraphLimits(model_));
    return std::move(model_);
  }

 private:
  absl::StatusOr<Value> EarlierValue(int number) const {
    if (number >= 0 && number < std::ssize(values_)) return values_[number];
    return BadInput("there is no earlier value %d", number);
  }

  absl::StatusOr<Value> RowValue(int number) const {
    ABSL_ASSIGN_OR_RETURN(const Value value, EarlierValue(number));
    if (value.packing()) return BadInput("the output %d is packed", number);
    if (value.has_rows()) return value;
    return BadInput("the output %d has no rows", number);
  }

  absl::Status AddWeight(const v1::StoredGraph::Weight& weight) {
    const std::string& name = weight.name();
    ABSL_RETURN_IF_ERROR(CheckName(name));
    // A file could otherwise have one tensor copied many times.
    if (!names_.insert(name).second)
      return BadInput("two weights have the name %s", Quoted(name));
    if (name.starts_with("training/"))
      return BadInput("no weight may have the name %s", Quoted(name));
    const Shape shape(weight.shape().begin(), weight.shape().end());
    const auto is_factor = [](float x) { return x >= 0 && std::isfinite(x); };
    if (std::ranges::any_of(shape, [](int64_t size) { return size < 1; }) ||
        !is_factor(weight.l1()) || !is_factor(weight.l2()))
      return BadInput("the weight %s has a bad shape or regularizer", name);
    values_.push_back(model_.AddWeight(
        {.name = name, .shape = shape, .l1 = weight.l1(), .l2 = weight.l2()}));
    return model_.graph().status();
  }

  absl::Status AddNode(const v1::StoredGraph::Node& node) {
    const graph::Op* const op = graph::FindStoredOp(node.op());
    if (op == nullptr) {
      return BadInput("this lockstep does not know the op %s; upgrade lockstep",
                      Quoted(node.op()));
    }
    std::vector<Value> inputs;
    for (const int number : node.inputs()) {
      ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), EarlierValue(number));
    }
    ABSL_ASSIGN_OR_RETURN(
        const Value result,
        model_.graph().TryAdd(
            *op, std::move(inputs),
            {{node.integers().begin(), node.integers().end()}, node.number()}));
    values_.push_back(result);
    return absl::OkStatus();
  }

  absl::Status AddMask(const v1::StoredGraph::Mask& mask) {
    if (mask.output() < 0 || mask.output() >= stored_.outputs_size())
      return BadInput("a mask is for the unknown output %d", mask.output());
    ABSL_ASSIGN_OR_RETURN(const Value value, EarlierValue(mask.value()));
    model_.SetMask(mask.output(), value);
    return model_.graph().status();
  }

  absl::Status AddLayer(const v1::StoredGraph::Layer& layer) {
    ABSL_RETURN_IF_ERROR(CheckName(layer.name()));
    if (layer.has_kind()) ABSL_RETURN_IF_ERROR(CheckName(layer.kind()));
    ABSL_ASSIGN_OR_RETURN(const Value output, RowValue(layer.output()));
    if (layer.frozen() < 0 || layer.weights() < layer.frozen() ||
        layer.weights() > model_.weight_count())
      return BadInput("the layer %s miscounts its weights", layer.name());
    for (const std::string& input : layer.inputs()) {
      if (layer_names_.contains(input)) continue;
      return BadInput("the layer %s reads %s, which is no earlier layer",
                      layer.name(), Quoted(input));
    }
    layer_names_.insert(layer.name());
    model_.AddLayer({.name = layer.name(),
                     .output = output,
                     .weights = layer.weights(),
                     .kind = layer.kind(),
                     .inputs = {layer.inputs().begin(), layer.inputs().end()},
                     .frozen = layer.frozen()});
    return absl::OkStatus();
  }

  const v1::StoredGraph& stored_;
  ModelGraph model_;
  std::vector<Value> values_;
  absl::flat_hash_set<std::string_view> names_;  // Of the weights.
  absl::flat_hash_set<std::string_view> layer_names_;
};

}  // namespace

absl::Status PutGraph(const ModelGraph& model, Safetensors& file) {
  // Its nodes are numbered as the stored values are.
  const ModelGraph resolved = model.Resolved(ModelGraph::Mode::kPrediction);
  v1::StoredGraph stored;
  const Shape& input = resolved.input().shape();
  stored.mutable_input_shape()->Add(input.begin(), input.end());
  for (const Parameter& parameter : resolved.parameters()) {
    v1::StoredGraph::Weight& weight = *stored.add_weights();
    weight.set_name(parameter.name);
    weight.mutable_shape()->Add(parameter.shape.begin(), parameter.shape.end());
    if (parameter.l1 > 0) weight.set_l1(parameter.l1);
    if (parameter.l2 > 0) weight.set_l2(parameter.l2);
  }
  for (const graph::Node& node : resolved.graph().nodes()) {
    if (node.op == &graph::kInput) continue;
    CHECK(graph::FindStoredOp(node.op->name) == node.op)
        << node.op->name << " is not in the table of stored ops";
    v1::StoredGraph::Node& kept = *stored.add_nodes();
    kept.set_op(node.op->name);
    for (const Value each : node.inputs) kept.add_inputs(each.node().id);
    const auto& [integers, number] = node.attributes;
    kept.mutable_integers()->Add(integers.begin(), integers.end());
    if (std::bit_cast<uint32_t>(number) != 0) kept.set_number(number);
  }
  for (const Value output : resolved.outputs())
    stored.add_outputs(output.node().id);
  for (int i = 0; i < std::ssize(resolved.masks()); ++i) {
    if (!resolved.masks()[i]) continue;
    v1::StoredGraph::Mask& mask = *stored.add_masks();
    mask.set_output(i);
    mask.set_value(resolved.masks()[i].node().id);
  }
  for (const LayerSummary& summary : resolved.layers()) {
    v1::StoredGraph::Layer& layer = *stored.add_layers();
    layer.set_name(summary.name);
    layer.set_output(summary.output.node().id);
    layer.set_weights(summary.weights);
    layer.set_kind(summary.kind);
    layer.mutable_inputs()->Add(summary.inputs.begin(), summary.inputs.end());
    if (summary.frozen > 0) layer.set_frozen(summary.frozen);
  }
  return PutJson(stored, kGraphKey, file);
}

absl::StatusOr<ModelGraph> GetGraph(const Safetensors& file) {
  if (std::ssize(file.Metadata(kGraphKey)) > kMaxGraphBytes) {
    return BadInput("its graph is past the limit of %s bytes",
                    Grouped(kMaxGraphBytes));
  }
  v1::StoredGraph stored;
  ABSL_RETURN_IF_ERROR(GetJson(file, kGraphKey, stored));
  absl::StatusOr<ModelGraph> model = GraphReader(stored).Read();
  if (model.ok()) return model;
  return BadInput("its graph cannot be used: %s", model.status().message());
}

}  // namespace lockstep
