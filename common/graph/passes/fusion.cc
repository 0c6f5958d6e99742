#include "common/graph/passes/fusion.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/graph/ops.h"
#include "common/graph/passes/map_fusion.h"
#include "glog/logging.h"

namespace lockstep::graph {
namespace {

struct FusableActivation {
  Activation::Kind kind;
  Function forward;
  Function gradient;
};

constexpr FusableActivation kFusableActivations[] = {
    {Activation::kRelu, Function::kRelu, Function::kReluGradient},
    {Activation::kLeakyRelu, Function::kLeakyRelu,
     Function::kLeakyReluGradient},
    {Activation::kTanh, Function::kTanh, Function::kTanhGradient},
    {Activation::kSigmoid, Function::kSigmoid, Function::kSigmoidGradient}};

// The activation that `node` is, or is the gradient of.
std::optional<Activation> ActivationIn(const Node& node,
                                       Function FusableActivation::* pass) {
  for (const FusableActivation& each : kFusableActivations) {
    if (node.op->function == each.*pass)
      return Activation{each.kind, node.attributes.number};
  }
  return std::nullopt;
}

// Fuses one part of a program.
class Fuser {
 public:
  Fuser(const Schedule& schedule, bool fuse, std::vector<FusedNodes>& steps)
      : schedule_(schedule),
        fuse_(fuse),
        steps_(steps),
        maps_(schedule, fuse, steps) {}

  void Run(absl::Span<const Node* const> nodes) {
    if (fuse_) {
      PairBiasGradients(nodes);
      for (const Node* node : nodes) {
        if (node->op->fuses_product && IsPlainProduct(node->inputs[0]))
          taken_.insert(&node->inputs[0].node());
      }
    }
    int stage = 0;
    for (const Node* node : nodes) {
      // What is still waiting for more nodes may run after the exchange, since
      // no statistic needs it.
      for (; stage < schedule_.stage(*node); ++stage)
        steps_.push_back({.is_exchange = true});
      if (schedule_.is_view(*node)) {
        maps_.Finish(node->inputs);
      } else if (taken_.contains(node)) {
        // Another node's kernel does its work.
      } else if (node->op->function) {
        maps_.Add(*node);
      } else {
        Lower(*node);
      }
      // A step runs in the place of its last node, when all it reads is ready.
      if (auto step = waiting_.extract(node)) {
        maps_.Finish(step.mapped().in);
        steps_.push_back(std::move(step.mapped()));
      }
    }
    maps_.FinishAll();
  }

 private:
  // A bias's gradient can be a last row of its kernel's if it lies there, which
  // it does if it is the lane sum just before.
  void PairBiasGradients(absl::Span<const Node* const> nodes) {
    const Node* earlier = nullptr;
    for (const Node* node : nodes) {
      if (node->outputs[0].scope() != Scope::kLaneSum ||
          schedule_.home(node->outputs[0]).kind != Home::kSums)
        continue;
      if (node->op->fuses_bias_gradient && earlier != nullptr &&
          earlier->op == &kLaneSum && earlier->inputs[0] == node->inputs[1] &&
          earlier->outputs[0].count() == node->inputs[1].size(-1)) {
        bias_gradients_[node] = earlier;
        taken_.insert(earlier);
      }
      earlier = node;
    }
  }

  // Whether it is a product of two whole arrays, and has one reader.
  bool IsPlainProduct(Value value) const {
    const auto is_whole = [&](Value factor) {
      return factor.shape() == value.shape() &&
             factor.has_rows() == value.has_rows() &&
             factor.node().op != &kConstant;
    };
    return value.node().op->function == Function::kMul &&
           schedule_.readers(value).size() == 1 &&
           !schedule_.is_output(value) &&
           std::ranges::all_of(value.node().inputs, is_whole);
  }

  // The one node that needs `value`, if there is only one and it is free. It
  // looks past reshapes, and moves `value` along to what that node reads.
  const Node* OnlyReader(Value& value) const {
    const std::vector<const Node*>& readers = schedule_.readers(value);
    if (readers.size() != 1 || schedule_.is_output(value) ||
        taken_.contains(readers[0]) ||
        schedule_.part(*readers[0]) != schedule_.part(value.node()))
      return nullptr;
    const Value result = readers[0]->outputs[0];
    if (readers[0]->op == &kReshape) return OnlyReader(value = result);
    return result.shape() == value.shape() &&
                   result.has_rows() == value.has_rows()
               ? readers[0]
               : nullptr;
  }

  void Take(const Node& node, FusedNodes& step) {
    taken_.insert(&node);
    absl::StrAppend(&step.name, "+", node.op->name);
    step.out[0] = node.outputs[0];
  }

  // Has the step's launcher called with what `change` makes of each Call.
  template <typename Change>
  static void Amend(FusedNodes& step, Change change) {
    step.launch = [launch = std::move(step.launch), change](Call call) {
      change(call);
      launch(call);
    };
  }

  bool TakeBias(FusedNodes& step) {
    Value x = step.out[0];
    const Node* const sum = OnlyReader(x);
    if (sum == nullptr || sum->op->function != Function::kAdd) return false;
    const Value bias = sum->inputs[sum->inputs[0] == x ? 1 : 0];
    if (bias.has_rows() || bias.shape() != Shape{step.out[0].size(-1)} ||
        x.size(-1) != bias.count())
      return false;
    Take(*sum, step);
    Amend(step, [at = step.in.size()](Call& call) { call.bias = call.in[at]; });
    step.in.push_back(bias);
    return true;
  }

  bool TakeActivation(FusedNodes& step) {
    Value x = step.out[0];
    const Node* const node = OnlyReader(x);
    const auto activation =
        node ? ActivationIn(*node, &FusableActivation::forward) : std::nullopt;
    if (!activation) return false;
    Take(*node, step);
    Amend(step, [activation](Call& call) { call.activation = *activation; });
    return true;
  }

  void TakeActivationGradient(FusedNodes& step) {
    const bool is_product = step.out[0].node().op == &kMatMul;
    Value dy = step.out[0];
    const Node* const node = OnlyReader(dy);
    const auto activation =
        node ? ActivationIn(*node, &FusableActivation::gradient) : std::nullopt;
    if (!activation || node->inputs[1] != dy) return;
    Take(*node, step);
    Amend(step, [activation, at = step.in.size()](Call& call) {
      call.activation_gradient = {*activation, call.in[at]};
    });
    step.in.push_back(node->inputs[0]);
    step.overwrites_activated = is_product;
  }

  void Lower(const Node& node) {
    const Op& op = *node.op;
    CHECK(op.lower != nullptr) << op.name << " cannot be compiled";
    FusedNodes step = {std::string(op.name), op.lower(node), node.inputs,
                       node.outputs};
    if (fuse_ && op.fuses_product && IsPlainProduct(node.inputs[0])) {
      step.name.insert(0, "mul+");
      step.in = node.inputs[0].node().inputs;
      Amend(step, [](Call& call) { call.times = call.in[1]; });
    }
    if (fuse_) {
      const bool biased = op.fuses_activation && TakeBias(step);
      const bool activated = op.fuses_activation && TakeActivation(step);
      if (op.fuses_activation_gradient && !biased && !activated)
        TakeActivationGradient(step);
    }
    if (const auto bias = bias_gradients_.find(&node);
        bias != bias_gradients_.end()) {
      absl::StrAppend(&step.name, "+", bias->second->op->name);
      Amend(step, [](Call& call) { call.with_bias = true; });
    }
    const Node* const last = &step.out[0].node();
    waiting_[last] = std::move(step);
  }

  const Schedule& schedule_;
  const bool fuse_;
  std::vector<FusedNodes>& steps_;
  MapFuser maps_;
  absl::flat_hash_set<const Node*> taken_;
  absl::flat_hash_map<const Node*, const Node*> bias_gradients_;
  absl::flat_hash_map<const Node*, FusedNodes> waiting_;  // By last node.
};

}  // namespace

FusedParts Fuse(const Schedule& schedule, bool fuse) {
  FusedParts parts;
  for (const Part part : {kBefore, kRowsPart, kAfter})
    Fuser(schedule, fuse, parts[part]).Run(schedule.nodes(part));
  return parts;
}

}  // namespace lockstep::graph
