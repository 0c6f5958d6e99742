// The layer `graph`: a network, and perhaps its loss, written out as ops. It is
// what the Python package makes of a PyTorch module. A job may hold any graph,
// so this checks all that the passes rely on.
#include "common/layers/op_graph.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/graph/op_table.h"
#include "common/layers/layer.h"
#include "common/nn/batch_norm.h"

namespace lockstep {
namespace {

using OpNode = v1::OpGraph::Node;

Shape ShapeOf(const auto& message) {
  return {message.shape().begin(), message.shape().end()};
}

// Whether reshaping one to the other keeps each value's meaning.
bool AreAlike(Shape a, Shape b) {
  std::erase(a, 1);
  std::erase(b, 1);
  return ElementCount(a) == ElementCount(b) &&
         (a.size() < 2 || b.size() < 2 || a == b);
}

class OpGraphBuilder {
 public:
  OpGraphBuilder(const v1::OpGraph& spec, LayerContext& layer)
      : spec_(spec), layer_(layer), graph_(layer.row().graph()) {}

  absl::StatusOr<Value> Build(Values inputs) && {
    ABSL_RETURN_IF_ERROR(AddInputs(inputs));
    OwnLoss loss = {.labels = AddLabels()};
    const size_t first_weight = values_.size();
    ABSL_RETURN_IF_ERROR(AddWeights());
    for (int i = 0; i < spec_.nodes_size(); ++i) {
      ABSL_RETURN_IF_ERROR(graph_.status());
      ABSL_RETURN_IF_ERROR(AddNode(spec_.nodes(i))).SetPrepend()
          << "nodes[" << i << "]: ";
    }
    for (int i = 0; i < spec_.weights_size(); ++i) {
      ABSL_RETURN_IF_ERROR(
          AddUpdate(spec_.weights(i), values_[first_weight + i].value));
    }
    for (const v1::OpGraph::Term& term : spec_.loss()) {
      ABSL_ASSIGN_OR_RETURN(loss.terms.emplace_back(), TermOf(term));
    }
    if (!loss.terms.empty()) layer_.SetOwnLoss(std::move(loss));
    ABSL_ASSIGN_OR_RETURN(const Known output, Find(spec_.output()));
    if (!output.value.has_rows() || output.needs_labels ||
        output.needs_training) {
      return BadInput(
          "its output must have rows, and need neither labels nor an op that "
          "only training has");
    }
    return output.value;
  }

 private:
  struct Known {
    Value value;
    bool needs_labels = false;
    // Whether it reads an op that only training has, even outside training.
    bool needs_training = false;
  };

  absl::StatusOr<Known> Find(int number) const {
    if (number >= 0 && number < std::ssize(values_)) return values_[number];
    return BadInput("there is no earlier value %d", number);
  }

  absl::Status AddInputs(Values inputs) {
    ABSL_RETURN_IF_ERROR(
        CheckArity(inputs, {spec_.inputs_size(), spec_.inputs_size()}));
    for (int i = 0; i < spec_.inputs_size(); ++i) {
      const Shape shape = ShapeOf(spec_.inputs(i));
      if (!AreAlike(inputs[i].shape(), shape)) {
        return BadInput(
            "takes rows of the shape %s, but gets %s; give it data like that "
            "which it was traced with",
            ShapeText(shape), ShapeText(inputs[i].shape()));
      }
      values_.push_back({Reshape(inputs[i], shape)});
    }
    return absl::OkStatus();
  }

  // Returns the input that holds them all, if there are any.
  Value AddLabels() {
    int64_t count = 0;
    for (const auto& label : spec_.labels())
      count += std::min(ElementCount(ShapeOf(label)), kMaxElements + 1);
    if (count == 0) return {};
    const Value all = graph_.Input({{count}, graph::Scope::kRow});
    int64_t first = 0;
    for (const auto& label : spec_.labels()) {
      if (!graph_.status().ok()) break;
      const int64_t own = ElementCount(ShapeOf(label));
      const Value part = own == count ? all : Slice(all, 0, first, own);
      values_.push_back({Reshape(part, ShapeOf(label)), /*needs_labels=*/true});
      first += own;
    }
    return all;
  }

  absl::Status AddWeights() {
    // With the layer's, it must stay within what a model file allows.
    const size_t longest = 255 - layer_.place().name.size();
    std::set<std::string_view> names;
    for (const v1::OpGraph::Weight& weight : spec_.weights()) {
      const std::string& name = weight.name();
      if (name.empty() || name.size() > longest || Printable(name) != name ||
          absl::StrContains(name, '/') || name == "candidate_counts" ||
          !names.insert(name).second) {
        return BadInput(
            "each weight needs a name of its own, of up to %d bytes and "
            "without slashes, but one has %s",
            longest, Quoted(name));
      }
      values_.push_back(
          {layer_.DescribedWeight({.name = name,
                                   .shape = ShapeOf(weight),
                                   .trainable = weight.trainable(),
                                   .lazy = weight.lazy(),
                                   .group = weight.group()})});
    }
    return graph_.status();
  }

  absl::Status AddNode(const OpNode& node) {
    Known result;
    std::vector<Value> inputs;
    for (const int number : node.inputs()) {
      ABSL_ASSIGN_OR_RETURN(const Known input, Find(number));
      inputs.push_back(input.value);
      result.needs_labels |= input.needs_labels;
      // Outside training, if_training reads only its last input.
      result.needs_training =
          input.needs_training ||
          (result.needs_training && node.op() != "if_training");
    }
    const graph::Op* op = graph::FindStoredOp(node.op());
    for (const graph::Op* other :
         {&graph::kIfTraining, &graph::kCrossEntropy, &graph::kStopGradient}) {
      if (node.op() == other->name) op = other;
    }
    if (op == &graph::kPackTokens)
      return BadInput("pack_tokens is only for pretrained layers");
    if (op == nullptr) {
      result.needs_training = true;
      ABSL_ASSIGN_OR_RETURN(result.value, TrainingNode(node, inputs));
    } else {
      ABSL_ASSIGN_OR_RETURN(
          result.value,
          graph_.TryAdd(*op, inputs,
                        {{node.integers().begin(), node.integers().end()},
                         static_cast<float>(node.number())}));
    }
    // A model file can hold neither of these two.
    result.needs_labels |= op == &graph::kCrossEntropy;
    if (op == &graph::kStopGradient)
      result.value = IfTraining(result.value, inputs[0]);
    if (op == &graph::ElementwiseOp(Function::kLeakyRelu) && node.number() < 0)
      return BadInput("leaky_relu needs a slope of at least 0");
    values_.push_back(result);
    return graph_.status();
  }

  // The ops of the job's that are functions here.
  absl::StatusOr<Value> TrainingNode(const OpNode& node, Values x) {
    const std::string& op = node.op();
    const std::string stream = absl::StrCat(layer_.place().name, "/", streams_);
    if (op == "dropout" && x.size() == 1 && node.number() >= 0 &&
        node.number() < 1) {
      ++streams_;
      return Dropout(x[0], node.number(), stream);
    }
    if (op == "uniform" && x.empty()) {
      ++streams_;
      return Uniform(graph_, {node.integers().begin(), node.integers().end()},
                     stream);
    }
    if (op == "batch_norm" && x.size() == 3 && x[0].has_rows() &&
        x[0].rank() > 0 && IsPerChannel(x[1], x[0]) &&
        IsPerChannel(x[2], x[0])) {
      return (statistics_[values_.size()] = BatchNormalize(
                  x[0], x[1], x[2], static_cast<float>(node.number())))
          .output;
    }
    const auto found = statistics_.find(x.size() == 1 ? node.inputs(0) : -1);
    if (op == "batch_mean" && found != statistics_.end())
      return found->second.mean;
    if (op == "batch_variance" && found != statistics_.end()) {
      const Value count = found->second.count;
      return found->second.variance * (count / Max(count - 1, 1));
    }
    return BadInput(
        "this lockstep has no op %s for those inputs; upgrade it, or trace the "
        "module again",
        Quoted(op));
  }

  static bool IsPerChannel(Value factor, Value x) {
    return factor.scope() == graph::Scope::kReplicated &&
           (factor.rank() == 0 || factor.shape() == Shape{x.size(-1)});
  }

  absl::Status AddUpdate(const v1::OpGraph::Weight& spec, Value weight) {
    if (!spec.has_update() || !layer_.place().trainable)
      return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const Known next, Find(spec.update()));
    if (next.needs_labels)
      return BadInput("the update of %s reads labels", Quoted(spec.name()));
    // A copy, since the value may be another weight that is updated too.
    layer_.Update(weight, [&](Value) {
      return graph_.Add(graph::ElementwiseOp(Function::kIdentity),
                        {next.value});
    });
    return graph_.status();
  }

  absl::StatusOr<Value> PartOfTerm(int number) const {
    ABSL_ASSIGN_OR_RETURN(const Known part, Find(number));
    if (part.value.has_rows() && part.value.count() == 1 &&
        !part.needs_training)
      return Reshape(part.value, {1});
    return BadInput(
        "the value %d of its loss must be one number for each row, and outside "
        "training need no op that only training has",
        number);
  }

  absl::StatusOr<OwnLoss::Term> TermOf(const v1::OpGraph::Term& spec) const {
    if (spec_.labels().empty())
      return BadInput("needs `labels` for its loss, with one for each output");
    OwnLoss::Term term = TermWithoutValues(spec);
    ABSL_ASSIGN_OR_RETURN(term.sum, PartOfTerm(spec.sum()));
    if (spec.has_count()) {
      ABSL_ASSIGN_OR_RETURN(term.count, PartOfTerm(spec.count()));
    }
    return term;
  }

  const v1::OpGraph& spec_;
  LayerContext& layer_;
  graph::Graph& graph_;
  std::vector<Known> values_;
  std::map<int64_t, BatchNormalized> statistics_;  // By the output's number.
  int streams_ = 0;                                // Of random numbers, so far.
};

absl::StatusOr<Value> OpGraphLayer(const v1::OpGraph& options, Values x,
                                   LayerContext& layer) {
  return OpGraphBuilder(options, layer).Build(x);
}

const LayerKind kOpGraphLayer(v1::Layer::kGraph, {1, 1000}, OpGraphLayer);

}  // namespace
}  // namespace lockstep
