// Constants, broadcasts, and the ops that apply a Function to each element.
#include <algorithm>
#include <initializer_list>
#include <numbers>

#include "common/base/messages.h"
#include "common/graph/op.h"
#include "common/graph/ops.h"
#include "common/graph/strides.h"
#include "glog/logging.h"

namespace lockstep::graph {
namespace {

// Checks that each input can be broadcast to `shape`.
Shapes BroadcastTo(const Node& node, const Shape& shape) {
  // The graph refuses such a shape, whose strides could overflow.
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 1; }) ||
      ElementCount(shape) > kMaxWeights || shape.size() > kMaxRank)
    return std::vector<Shape>{shape};
  for (const Value input : node.inputs) {
    const auto fits = [](int64_t own, int64_t size) {
      return own == 1 || own == size;
    };
    if (input.shape().size() > shape.size() ||
        !std::equal(input.shape().rbegin(), input.shape().rend(),
                    shape.rbegin(), fits))
      return BadInput("needs shapes that broadcast to %s", ShapeText(shape));
    // What is too large for a row either has none, or is refused later.
    const bool fits_row = ElementCount(shape) <= kMaxElements;
    if (!BroadcastIndex(input.type(),
                        {shape, fits_row ? Scope::kRow : Scope::kReplicated}) &&
        (fits_row || std::ranges::none_of(node.inputs, &Value::has_rows)))
      return BadInput("broadcasts over too many separate axes");
  }
  return std::vector<Shape>{shape};
}

Shapes ElementwiseShapes(const Node& node) {
  Shape shape;
  for (const Value input : node.inputs) {
    if (input.rank() > std::ssize(shape))
      shape.insert(shape.begin(), input.rank() - shape.size(), 1);
    for (int axis = -input.rank(); axis < 0; ++axis)
      shape.end()[axis] = std::max(shape.end()[axis], input.size(axis));
  }
  return BroadcastTo(node, shape);
}

Shapes BroadcastShapes(const Node& node) {
  return BroadcastTo(node, node.attributes.integers);
}

Value Apply(Function function, std::initializer_list<Term> terms,
            float parameter = 0) {
  const auto* const known = std::ranges::find_if(
      terms, [](const Term& term) { return static_cast<bool>(term.value); });
  CHECK(known != terms.end());
  Graph& graph = known->value.graph();
  std::vector<Value> inputs;
  for (const Term& term : terms)
    inputs.push_back(term.value ? term.value : Constant(graph, term.number));
  return graph.Add(ElementwiseOp(function), inputs, {.number = parameter});
}

Value PassThrough(Backward& b, int /*input*/) { return b.dy; }

Value ProductGradient(Backward& b, int input) {
  return input == 2 ? b.dy : b.dy * b.x(1 - input);
}

// `second` is where the second of two operands was chosen.
Value ChoiceGradient(Value second, const Backward& b, int input) {
  return input == 0 ? Select(second, 0, b.dy) : Select(second, b.dy, 0);
}

Value PowGradient(Backward& b, int input) {
  const Value base = b.x(0);
  const Value exponent = b.x(1);
  // The choices keep 0 * infinity out of the slopes of x^0 and of 0^y.
  if (input == 1) return b.dy * b.y * Log(Select(base, base, 1));
  return b.dy * Select(exponent, exponent * Pow(base, exponent - 1), 0);
}

template <Function kGradient>
Value FromOutput(Backward& b, int /*input*/) {
  return Apply(kGradient, {b.y, b.dy}, b.node.attributes.number);
}

constexpr Op Define(Function function, std::string_view name, int operands,
                    Value (*gradient)(Backward&, int) = nullptr) {
  Op op = {.name = name,
           .shapes = ElementwiseShapes,
           .gradient = gradient,
           .function = function};
  std::fill_n(op.inputs.begin(), operands, Op::kAny);
  return op;
}

using enum Function;

constexpr Op kElementwiseOps[] = {
    Define(kIdentity, "identity", 1, PassThrough),
    Define(kAdd, "add", 2, PassThrough),
    Define(kSub, "sub", 2,
           [](Backward& b, int input) { return input == 0 ? b.dy : -b.dy; }),
    Define(kMul, "mul", 2, ProductGradient),
    Define(kDiv, "div", 2,
           [](Backward& b, int input) {
             if (!b.shared) b.shared = b.dy / b.x(1);
             return input == 0 ? b.shared : -(b.shared * b.y);
           }),
    Define(kFma, "fma", 3, ProductGradient),
    Define(kMax, "max", 2,
           [](Backward& b, int input) {
             return ChoiceGradient(Less(b.x(0), b.x(1)), b, input);
           }),
    Define(kMin, "min", 2,
           [](Backward& b, int input) {
             return ChoiceGradient(Less(b.x(1), b.x(0)), b, input);
           }),
    Define(kLess, "less", 2),
    Define(kEqual, "equal", 2),
    Define(kSelect, "select", 3,
           [](Backward& b, int input) {
             return input == 0 ? Value() : ChoiceGradient(b.x(0), b, 2 - input);
           }),
    Define(kAbs, "abs", 1,
           [](Backward& b, int) {
             return b.dy * (Less(0, b.x(0)) - Less(b.x(0), 0));
           }),
    Define(kSqrt, "sqrt", 1,
           [](Backward& b, int) { return b.dy / (b.y + b.y); }),
    Define(kFlushTiny, "flush_tiny", 1, PassThrough),
    Define(kExp, "exp", 1, [](Backward& b, int) { return b.dy * b.y; }),
    Define(kLog, "log", 1, [](Backward& b, int) { return b.dy / b.x(0); }),
    Define(kErf, "erf", 1,
           [](Backward& b, int) {
             const Value bell = FlushTiny(Exp(-(b.x(0) * b.x(0))));
             return b.dy * (2 * std::numbers::inv_sqrtpi * bell);
           }),
    Define(kSoftplus, "softplus", 1,
           [](Backward& b, int) { return b.dy * Sigmoid(b.x(0)); }),
    Define(kPow, "pow", 2, PowGradient),
    Define(kSin, "sin", 1, [](Backward& b, int) { return b.dy * Cos(b.x(0)); }),
    Define(kCos, "cos", 1,
           [](Backward& b, int) { return -(b.dy * Sin(b.x(0))); }),
    Define(kRelu, "relu", 1, FromOutput<kReluGradient>),
    Define(kLeakyRelu, "leaky_relu", 1, FromOutput<kLeakyReluGradient>),
    Define(kTanh, "tanh", 1, FromOutput<kTanhGradient>),
    Define(kSigmoid, "sigmoid", 1, FromOutput<kSigmoidGradient>),
    Define(kReluGradient, "relu_gradient", 2),
    Define(kLeakyReluGradient, "leaky_relu_gradient", 2),
    Define(kTanhGradient, "tanh_gradient", 2),
    Define(kSigmoidGradient, "sigmoid_gradient", 2),
};
static_assert(std::size(kElementwiseOps) == kFunctionCount);

}  // namespace

const Op kInput = {.name = "input"};

const Op kConstant = {
    .name = "constant",
    .shapes = [](const Node&) -> Shapes { return std::vector<Shape>(1); },
    .function = Function::kIdentity};

const Op kBroadcast = {.name = "broadcast",
                       .inputs = {Op::kAny},
                       .integers = Op::kAnyNumber,
                       .shapes = BroadcastShapes,
                       .gradient = PassThrough,
                       .function = Function::kIdentity};

const Op kBroadcastToRows = {.name = "broadcast_to_rows",
                             .inputs = {Op::kNoRows},
                             .integers = Op::kAnyNumber,
                             .scope = Scope::kRow,
                             .shapes = BroadcastShapes,
                             .gradient = PassThrough,
                             .function = Function::kIdentity};

const Op& ElementwiseOp(Function function) {
  return *std::ranges::find(kElementwiseOps, function, &Op::function);
}

Value Constant(Graph& graph, float number) {
  return graph.Add(kConstant, {}, {.number = number});
}

Value Broadcast(Value x, const Type& type) {
  if (type.packing && !x.has_rows()) {
    Shape padded = type.shape;
    padded.insert(padded.begin(), type.packing.length);
    return PackTokens(Broadcast(x, {padded, Scope::kRow}),
                      x.graph().value(type.packing.lengths));
  }
  if (type.has_rows() && !x.has_rows())
    return x.graph().Add(kBroadcastToRows, {x}, {type.shape});
  return x.shape() == type.shape ? x
                                 : x.graph().Add(kBroadcast, {x}, {type.shape});
}

Value operator+(Term a, Term b) { return Apply(kAdd, {a, b}); }
Value operator-(Term a, Term b) { return Apply(kSub, {a, b}); }
Value operator*(Term a, Term b) { return Apply(kMul, {a, b}); }
Value operator/(Term a, Term b) { return Apply(kDiv, {a, b}); }
Value operator-(Value x) { return x * -1; }
Value Fma(Term a, Term b, Term c) { return Apply(kFma, {a, b, c}); }
Value Max(Term a, Term b) { return Apply(kMax, {a, b}); }
Value Min(Term a, Term b) { return Apply(kMin, {a, b}); }
Value Less(Term a, Term b) { return Apply(kLess, {a, b}); }
Value Equal(Term a, Term b) { return Apply(kEqual, {a, b}); }
Value Select(Value mask, Term yes, Term no) {
  return Apply(kSelect, {mask, yes, no});
}
Value Abs(Value x) { return Apply(kAbs, {x}); }
Value Sqrt(Value x) { return Apply(kSqrt, {x}); }
Value FlushTiny(Value x) { return Apply(kFlushTiny, {x}); }
Value Exp(Value x) { return Apply(kExp, {x}); }
Value Log(Value x) { return Apply(kLog, {x}); }
Value Erf(Value x) { return Apply(kErf, {x}); }
Value Softplus(Value x) { return Apply(kSoftplus, {x}); }
Value Pow(Term base, Term exponent) { return Apply(kPow, {base, exponent}); }
Value Sin(Value x) { return Apply(kSin, {x}); }
Value Cos(Value x) { return Apply(kCos, {x}); }
Value Relu(Value x) { return Apply(kRelu, {x}); }
Value LeakyRelu(Value x, float negative_slope) {
  // Its gradient tells the input's sign from the output's.
  if (negative_slope < 0)
    x.graph().Fail(BadInput("leaky_relu needs a slope of at least 0"));
  return Apply(kLeakyRelu, {x}, negative_slope);
}
Value Tanh(Value x) { return Apply(kTanh, {x}); }
Value Sigmoid(Value x) { return Apply(kSigmoid, {x}); }

}  // namespace lockstep::graph
