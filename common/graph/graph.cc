#include "common/graph/graph.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"
#include "common/graph/op.h"
#include "common/graph/ops.h"
#include "glog/logging.h"

namespace lockstep::graph {
namespace {

// So small that a shape rule can multiply one by a size without overflow.
constexpr int64_t kMaxInteger = int64_t{1} << 32;
// Some kernels keep sizes and strides in 32 bits.
constexpr int64_t kMaxOperand = (int64_t{1} << 31) - 1;

absl::Status CheckSignature(const Node& node) {
  const Op& op = *node.op;
  const int64_t count =
      std::ranges::find(op.inputs, Op::kNone) - op.inputs.begin();
  if (op.variadic ? node.inputs.empty() : std::ssize(node.inputs) != count) {
    return BadInput("needs %s",
                    op.variadic ? "inputs" : Counted(count, "input"));
  }
  for (int i = 0; i < count; ++i) {
    if (op.inputs[i] != Op::kAny &&
        node.inputs[i].has_rows() != (op.inputs[i] == Op::kRows)) {
      return BadInput("needs its input %d %s rows", i,
                      op.inputs[i] == Op::kRows ? "to have" : "to be without");
    }
  }
  const std::vector<int64_t>& integers = node.attributes.integers;
  if (op.integers != Op::kAnyNumber && std::ssize(integers) != op.integers)
    return BadInput("needs %s", Counted(op.integers, "integer"));
  for (const int64_t integer : integers) {
    if (integer < -kMaxInteger || integer > kMaxInteger)
      return BadInput("cannot take an integer as large as %d", integer);
  }
  return absl::OkStatus();
}

absl::StatusOr<Scope> ScopeOf(const Node& node) {
  const auto reads = [&](Scope scope) {
    return std::ranges::count(node.inputs, scope, &Value::scope) > 0;
  };
  if (reads(Scope::kLaneSum) != (node.op == &kAllReduce)) {
    return BadInput(
        "is not allowed: a lane sum goes to all_reduce, and only it");
  }
  return node.op->scope.value_or(reads(Scope::kLane)    ? Scope::kLane
                                 : reads(Scope::kRow)   ? Scope::kRow
                                 : reads(Scope::kBatch) ? Scope::kBatch
                                                        : Scope::kReplicated);
}

absl::StatusOr<Packing> PackingOf(const Node& node, Scope scope) {
  std::optional<Packing> common;
  for (const Value input : node.inputs) {
    if (!input.has_rows()) continue;
    if (common.value_or(input.packing()) != input.packing())
      return BadInput("needs inputs whose tokens are packed alike");
    common = input.packing();
  }
  if (!common || !*common) {
    return node.op == &kPackTokens
               ? Packing{node.inputs[1].id(), node.inputs[0].size(0)}
               : Packing();
  }
  if (node.op == &kPackTokens || node.op->scope == Scope::kLane)
    return BadInput("cannot take packed tokens");
  return node.op == &kUnpackTokens || scope == Scope::kLaneSum ? Packing()
                                                               : *common;
}

absl::Status CheckSize(const Type& type) {
  const Shape& shape = type.shape;
  if (shape.size() > kMaxRank)
    return BadInput("has a value with over %d axes", kMaxRank);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 1; }))
    return BadInput("has a value of the shape %s", ShapeText(shape));
  const int64_t limit = type.has_rows() ? kMaxElements : kMaxWeights;
  if (ElementCount(shape) <= limit / std::max<int64_t>(type.packing.length, 1))
    return absl::OkStatus();
  return BadInput(
      "takes the model past the limit of %d %s; make it or its input smaller",
      limit, type.has_rows() ? "values per row" : "weights");
}

absl::Status CheckOperandSize(const Op& op, const Shape& shape) {
  if (op.function || op.takes_any_size || ElementCount(shape) <= kMaxOperand)
    return absl::OkStatus();
  return BadInput(
      "has a tensor past the limit of %d values, which only an embedding's "
      "table may exceed; make it or its input smaller",
      kMaxOperand);
}

absl::Status NodeError(const Node& node, const absl::Status& cause) {
  const auto shape = [](std::string* out, Value input) {
    *out += ShapeText(input.shape());
  };
  const auto some = absl::MakeSpan(node.inputs).subspan(0, 5);
  return BadInput("%s%s%s %s", node.op->name, some.empty() ? "" : " of ",
                  absl::StrJoin(some, " and ", shape), cause.message());
}

}  // namespace

const Node& Value::node() const { return *graph_->values_[id_].node; }
const Type& Value::type() const { return graph_->values_[id_].type; }

Value Value::Sibling(int output) const {
  // A stand-in has no siblings.
  return graph_->status().ok() ? node().outputs.at(output) : *this;
}

int64_t Value::size(int axis) const {
  if (axis < 0) axis += rank();
  return axis >= 0 && axis < rank() ? shape()[axis] : 1;
}

Value Graph::Input(const Type& type) {
  CHECK(type.scope == Scope::kReplicated || type.scope == Scope::kRow);
  const absl::Status checked = CheckSize(type);
  Fail(checked);
  return Append({&kInput}, {checked.ok() ? type.shape : Shape()}, type.scope);
}

absl::StatusOr<Value> Graph::TryAdd(const Op& op, std::vector<Value> inputs,
                                    Attributes attributes) {
  CHECK(&op != &kInput);
  for (const Value input : inputs) CHECK(input.graph_ == this);
  Node node = {&op, std::move(inputs), std::move(attributes)};
  if (const absl::Status fits = CheckSignature(node); !fits.ok())
    return NodeError(node, fits);
  const absl::StatusOr<Scope> scope = ScopeOf(node);
  if (!scope.ok()) return NodeError(node, scope.status());
  const absl::StatusOr<Packing> packing = PackingOf(node, *scope);
  if (!packing.ok()) return NodeError(node, packing.status());
  for (const Value input : node.inputs)
    ABSL_RETURN_IF_ERROR(CheckOperandSize(op, input.shape()));
  const Shapes shapes = op.shapes(node);
  if (!shapes.ok()) return NodeError(node, shapes.status());
  for (const Shape& shape : *shapes) {
    ABSL_RETURN_IF_ERROR(CheckSize({shape, *scope, *packing}));
    ABSL_RETURN_IF_ERROR(CheckOperandSize(op, shape));
  }
  return Append(std::move(node), *shapes, *scope, *packing);
}

Value Graph::Add(const Op& op, std::vector<Value> inputs,
                 Attributes attributes) {
  const absl::StatusOr<Value> result =
      TryAdd(op, std::move(inputs), std::move(attributes));
  Fail(result.status());
  return result.ok() ? *result : Input({});
}

Value Graph::Append(Node node, const std::vector<Shape>& shapes, Scope scope,
                    Packing packing) {
  node.id = static_cast<int>(nodes_.size());
  Node& added = nodes_.emplace_back(std::move(node));
  for (const Shape& shape : shapes) {
    added.outputs.push_back({this, value_count()});
    values_.push_back({{shape, scope, packing}, &added});
  }
  return added.outputs.front();
}

std::vector<bool> NodesBehind(const Graph& graph,
                              const std::vector<Value>& values) {
  std::vector<bool> needed(graph.nodes().size());
  for (const Value value : values) needed[value.node().id] = true;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (!needed[node.id]) continue;
    for (const Value input : node.inputs) needed[input.node().id] = true;
  }
  return needed;
}

}  // namespace lockstep::graph
