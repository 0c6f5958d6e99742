#include "common/nn/model_graph.h"

#include <algorithm>
#include <utility>

#include "common/base/messages.h"
#include "common/graph/op.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

using graph::Node;

// The inputs that a node has in this mode.
absl::Span<const Value> InputsIn(ModelGraph::Mode mode, const Node& node) {
  if (node.op != &graph::kIfTraining) return node.inputs;
  return {&node.inputs[mode == ModelGraph::Mode::kTraining ? 0 : 1], 1};
}

int64_t PackedWidth(absl::Span<const PackedSegment> segments) {
  int64_t width = 0;
  for (const PackedSegment& each : segments) width += each.packed_width();
  return width;
}

}  // namespace

ModelGraph::ModelGraph(const Shape& input)
    : input_(graph_->Input({input, graph::Scope::kRow})) {
  set_outputs({input_});
}

void ModelGraph::SetMask(size_t output, Value mask) {
  const Value masked = outputs_[output];
  if (!mask.has_rows() || mask.packing() || masked.rank() == 0 ||
      mask.shape() != graph::WithLast(masked.shape(), 1)) {
    graph_->Fail(BadInput("the mask %s does not fit the output %s",
                          ShapeText(mask.shape()), ShapeText(masked.shape())));
  }
  masks_[output] = mask;
}

int64_t ModelGraph::output_width() const {
  int64_t width = 0;
  for (const Value output : outputs_) width += output.count();
  return width;
}

Value ModelGraph::AddWeight(Parameter parameter) {
  parameter.offset = weight_count_;
  weight_count_ += ElementCount(parameter.shape);
  if (weight_count_ > kMaxWeights) {
    graph_->Fail(
        BadInput("takes the model past the limit of %d weights; make it or its "
                 "input smaller",
                 kMaxWeights));
  }
  weights_.push_back(graph_->Input({parameter.shape}));
  updates_.emplace_back();
  weights_by_name_[parameter.name] = weights_.back();
  parameters_.push_back(std::move(parameter));
  return weights_.back();
}

// The weights' ids rise with their places.
size_t ModelGraph::IndexOf(Value weight) const {
  const auto found =
      std::ranges::lower_bound(weights_, weight.id(), {}, &Value::id);
  CHECK(found != weights_.end() && *found == weight);
  return found - weights_.begin();
}

Value ModelGraph::FindWeight(const std::string& name) const {
  const auto found = weights_by_name_.find(name);
  return found == weights_by_name_.end() ? Value() : found->second;
}

Value ModelGraph::Updated(Value weight) const {
  const Value next = updates_[IndexOf(weight)];
  return next ? next : weight;
}

void ModelGraph::SetUpdate(Value weight, Value next) {
  if (next.has_rows() || next.shape() != weight.shape())
    graph_->Fail(BadInput("updates a weight with a value of another shape"));
  updates_[IndexOf(weight)] = next;
}

FloatPages ModelGraph::InitialWeights(uint64_t seed) const {
  FloatPages weights(weight_count_);
  for (const Parameter& parameter : parameters_) {
    Initialize(parameter, InitialDraws(parameter, seed),
               weights.span().subspan(parameter.offset,
                                      ElementCount(parameter.shape)));
  }
  return weights;
}

bool ModelGraph::GainsFromPacking(
    absl::Span<const PackedSegment> segments) const {
  // About how many terms of an ordinary MatMul cost as much as a packed one.
  constexpr int64_t kBreakEven = 24;
  const auto can_stay_packed = [&](const Node& node) {
    return std::ranges::count(node.inputs, input_) == 0 ||
           (node.op == &graph::kMatMul && node.attributes.integers[0] == 0);
  };
  return !segments.empty() && input_.rank() == 1 &&
         std::ranges::count(outputs_, input_) == 0 &&
         std::ranges::count(masks_, input_) == 0 &&
         input_.count() >= kBreakEven * PackedWidth(segments) &&
         std::ranges::all_of(graph_->nodes(), can_stay_packed);
}

std::vector<const Node*> ModelGraph::NodesInOrder(Mode mode,
                                                  bool with_loss) const {
  std::vector<Value> wanted;
  wanted.reserve(layers_.size() + outputs_.size());
  for (const LayerSummary& layer : layers_) wanted.push_back(layer.output);
  wanted.insert(wanted.end(), outputs_.begin(), outputs_.end());
  for (const Value mask : masks_) {
    if (mask) wanted.push_back(mask);
  }
  for (const Value update : updates_) {
    if (update && mode == Mode::kTraining) wanted.push_back(update);
  }
  for (const Value value : own_loss_.RowValues()) {
    if (with_loss) wanted.push_back(value);
  }
  std::vector<const Node*> order;
  std::vector<bool> seen(graph_->nodes().size());
  // The path of a depth-first search: each node, and its inputs yet to visit.
  std::vector<std::pair<const Node*, absl::Span<const Value>>> path = {
      {nullptr, wanted}};
  while (!path.empty()) {
    auto& [node, rest] = path.back();
    if (rest.empty()) {
      if (node != nullptr) order.push_back(node);
      path.pop_back();
      continue;
    }
    const Node& next = rest.front().node();
    rest.remove_prefix(1);
    if (seen[next.id] || next.op == &graph::kInput) continue;
    seen[next.id] = true;
    path.emplace_back(&next, InputsIn(mode, next));
  }
  return order;
}

ModelGraph ModelGraph::Resolved(Mode mode,
                                absl::Span<const PackedSegment> packed,
                                bool with_loss) const {
  CHECK(graph_->status().ok());
  ModelGraph copy(packed.empty() ? input_.shape() : Shape{PackedWidth(packed)});
  // For each node, the result that stands for it.
  std::vector<Value> results(graph_->nodes().size());
  const auto copied = [&](Value value) { return results[value.node().id]; };
  results[input_.node().id] = copy.input_;
  for (size_t i = 0; i < weights_.size(); ++i)
    results[weights_[i].node().id] = copy.AddWeight(parameters_[i]);
  if (with_loss) {
    copy.own_loss_ = own_loss_;
    results[own_loss_.labels.node().id] = copy.own_loss_.labels =
        copy.graph().Input(own_loss_.labels.type());
  }

  for (const Node* each : NodesInOrder(mode, with_loss)) {
    const Node& node = *each;
    std::vector<Value> inputs;
    for (const Value input : InputsIn(mode, node))
      inputs.push_back(copied(input));
    if (node.op == &graph::kIfTraining) {
      results[node.id] = inputs[0];
    } else if (!packed.empty() && std::ranges::count(node.inputs, input_) > 0) {
      results[node.id] = PackedMatMul(inputs[0], packed, inputs[1]);
    } else {
      results[node.id] = copy.graph().Add(*node.op, inputs, node.attributes);
    }
  }

  copy.outputs_ = outputs_;
  for (Value& output : copy.outputs_) output = copied(output);
  copy.masks_ = masks_;
  for (Value& mask : copy.masks_) {
    if (mask) mask = copied(mask);
  }
  for (size_t i = 0; mode == Mode::kTraining && i < updates_.size(); ++i) {
    if (updates_[i]) copy.updates_[i] = copied(updates_[i]);
  }
  for (OwnLoss::Term& term : copy.own_loss_.terms) {
    term.sum = copied(term.sum);
    if (term.count) term.count = copied(term.count);
  }
  copy.layers_ = layers_;
  for (LayerSummary& layer : copy.layers_) layer.output = copied(layer.output);
  return copy;
}

std::vector<bool> ModelGraph::Tables() const {
  std::vector<bool> gathered(graph_->value_count());
  std::vector<bool> read_whole(gathered.size());
  for (const Node& node : graph_->nodes()) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool picks_rows = node.op == &graph::kGather && i == 0;
      (picks_rows ? gathered : read_whole)[node.inputs[i].id()] = true;
    }
  }
  std::vector<bool> tables;
  tables.reserve(weights_.size());
  for (const Value weight : weights_)
    tables.push_back(gathered[weight.id()] && !read_whole[weight.id()]);
  return tables;
}

Value ModelGraph::InputNamed(const std::string& name) const {
  const auto layer = std::ranges::find(layers(), name, &LayerSummary::name);
  return layer == layers().end() ? input() : layer->output;
}

}  // namespace lockstep
