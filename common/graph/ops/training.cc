// The ops that only training has: the random ones, and those that read across
// rows.
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/graph/op.h"
#include "common/graph/ops.h"

namespace lockstep::graph {
namespace {

Launcher LowerDropout(const Node& node) {
  return [width = node.inputs[0].count(),
          attributes = node.attributes](const Call& call) {
    call.device.Launch(
        DropoutArgs{.rows = call.rows,
                    .width = width,
                    .row_keys = call.row_keys,
                    .salt = static_cast<uint32_t>(attributes.integers[0]),
                    .threshold = static_cast<uint32_t>(attributes.integers[1]),
                    .scale = attributes.number,
                    .x = call.in[0],
                    .activation_gradient = call.activation_gradient,
                    .y = call.out[0]});
  };
}

Shapes LaneSumShapes(const Node& node) {
  const Shape& shape = node.inputs[0].shape();
  const int64_t axes = node.attributes.integers[0];
  if (axes < 0 || axes > std::ssize(shape))
    return BadInput("lacks %d axes", axes);
  return std::vector<Shape>{{shape.begin() + axes, shape.end()}};
}

// It is the bias row of a weight's gradient, without the rest.
Launcher LowerLaneSum(const Node& node) {
  const int64_t width = node.outputs[0].count();
  const int64_t terms = node.inputs[0].count() / width;
  return [=](const Call& call) {
    call.device.Launch(WeightGradientArgs{.n = width,
                                          .a = {call.in[0]},
                                          .b = call.in[0],
                                          .terms_per_row = terms,
                                          .lanes = call.lanes,
                                          .out = call.out[0]});
  };
}

}  // namespace

const Op kDropout = {.name = "dropout",
                     .inputs = {Op::kRows},
                     .integers = 2,
                     .shapes = SameShape,
                     .gradient =
                         [](Backward& b, int) {
                           return b.y.graph().Add(kDropout, {b.dy},
                                                  b.node.attributes);
                         },
                     .lower = LowerDropout,
                     .fuses_activation_gradient = true};

const Op kUniform = {
    .name = "uniform",
    .integers = Op::kAnyNumber,
    .scope = Scope::kRow,
    .shapes = [](const Node& node) -> Shapes {
      const std::vector<int64_t>& integers = node.attributes.integers;
      if (integers.empty()) return BadInput("needs a salt");
      return std::vector<Shape>{{integers.begin() + 1, integers.end()}};
    },
    .lower = [](const Node& node) -> Launcher {
      return [width = node.outputs[0].count(),
              salt = static_cast<uint32_t>(node.attributes.integers[0])](
                 const Call& call) {
        call.device.Launch(
            UniformArgs{call.rows, width, call.row_keys, salt, call.out[0]});
      };
    }};

const Op kIfTraining = {
    .name = "if_training",
    .inputs = {Op::kAny, Op::kAny},
    .shapes = [](const Node& node) {
      const Value a = node.inputs[0];
      const Value b = node.inputs[1];
      return ShapesIf(a.shape() == b.shape() && a.has_rows() == b.has_rows(),
                      "two values that are alike", {a.shape()});
    }};

const Op kStopGradient = {.name = "stop_gradient",
                          .inputs = {Op::kAny},
                          .shapes = SameShape,
                          .function = Function::kIdentity};

const Op kLaneTotal = {
    .name = "lane_total",
    .inputs = {Op::kRows},
    .scope = Scope::kLane,
    .shapes = SameShape,
    .gradient = [](Backward& b, int) { return LaneTotal(b.dy); },
    .lower = [](const Node& node) -> Launcher {
      return [width = node.inputs[0].count()](const Call& call) {
        call.device.Launch(
            LaneTotalArgs{call.lanes.layout, width, call.in[0], call.out[0]});
      };
    }};

const Op kLaneSum = {
    .name = "lane_sum",
    .inputs = {Op::kRows},
    .integers = 1,
    .scope = Scope::kLaneSum,
    .shapes = LaneSumShapes,
    .gradient = [](Backward& b, int) { return Broadcast(b.dy, b.x(0).type()); },
    .lower = LowerLaneSum};

// The workers add their lane sums where those lie, between two steps of a
// program, so the op itself has nothing to do. Every lane's share has the
// gradient of the total.
const Op kAllReduce = {
    .name = "all_reduce",
    .inputs = {Op::kAny},
    .scope = Scope::kBatch,
    .shapes = SameShape,
    .gradient = [](Backward& b, int) { return b.dy; },
    .view = [](const Node&) -> std::optional<int64_t> { return 0; },
    .takes_any_size = true};

Value Dropout(Value x, double rate, std::string_view name) {
  return x.graph().Add(kDropout, {x},
                       {{static_cast<uint32_t>(KeyOfName(name)),
                         static_cast<uint32_t>(rate * 0x1p32)},
                        static_cast<float>(1 / (1 - rate))});
}

Value Uniform(Graph& graph, const Shape& shape, std::string_view name) {
  Attributes attributes = {{static_cast<uint32_t>(KeyOfName(name))}};
  attributes.integers.insert(attributes.integers.end(), shape.begin(),
                             shape.end());
  return graph.Add(kUniform, {}, attributes);
}

Value IfTraining(Value in_training, Value otherwise) {
  return otherwise.graph().Add(kIfTraining, {in_training, otherwise});
}

Value StopGradient(Value x) { return x.graph().Add(kStopGradient, {x}); }

Value LaneTotal(Value x) { return x.graph().Add(kLaneTotal, {x}); }

Value SumOverBatch(Value x, int axes) {
  return AllReduce(x.graph().Add(kLaneSum, {x}, {{axes}}));
}

Value AllReduce(Value lane_sum) {
  return lane_sum.graph().Add(kAllReduce, {lane_sum});
}

}  // namespace lockstep::graph
