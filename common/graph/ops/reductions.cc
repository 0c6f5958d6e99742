// The ops that reduce or normalize along some axes of one row.
#include <algorithm>

#include "common/base/messages.h"
#include "common/graph/op.h"
#include "common/graph/ops.h"

namespace lockstep::graph {
namespace {

// A long run of neighbours is reduced in blocks, which threads can share, and
// then the blocks' results are.
constexpr int64_t kReductionBlock = 4096;

// For one row.
ReduceArgs FirstReduction(const Node& node) {
  const Shape& shape = node.inputs[0].shape();
  const auto first = shape.begin() + node.attributes.integers[0];
  const auto end = shape.begin() + node.attributes.integers[1];
  const int64_t size = ElementCount({first, end});
  const int64_t columns = ElementCount({end, shape.end()});
  return {.outer = ElementCount({shape.begin(), first}),
          .size = size,
          .block = columns == 1 ? std::min(size, kReductionBlock) : size,
          .columns = columns};
}

Shapes ReduceShapes(const Node& node) {
  const int64_t first = node.attributes.integers[0];
  const int64_t end = node.attributes.integers[1];
  Shape shape = node.inputs[0].shape();
  if (first < 0 || first > end || end > std::ssize(shape))
    return BadInput("has no axes from %d to %d", first, end);
  std::fill(shape.begin() + first, shape.begin() + end, 1);
  const ReduceArgs args = FirstReduction(node);
  if (args.block == args.size) return std::vector<Shape>{shape};
  return std::vector<Shape>{shape,
                            {args.outer, BlocksOf(args.size, args.block)}};
}

template <Reduction kReduction>
Launcher LowerReduce(const Node& node) {
  return [row = FirstReduction(node)](const Call& call) {
    ReduceArgs args = row;
    args.reduction = kReduction;
    args.outer *= call.rows;
    args.x = call.in[0];
    args.times = call.times;
    args.out = call.out.back();
    call.device.Launch(args);
    if (call.out.size() == 1) return;
    args.size = args.block = BlocksOf(row.size, row.block);
    args.x = call.out[1];
    args.times = nullptr;
    args.out = call.out[0];
    call.device.Launch(args);
  };
}

template <Reduction kReduction>
constexpr Op ReduceOp(std::string_view name,
                      Value (*gradient)(Backward&, int)) {
  return {.name = name,
          .inputs = {Op::kAny},
          .integers = 2,
          .shapes = ReduceShapes,
          .gradient = gradient,
          .lower = LowerReduce<kReduction>,
          .fuses_product = true,
          .takes_any_size = true};
}

const Op kNormalizeGradient = {
    .name = "normalize_gradient",
    .inputs = {Op::kAny, Op::kAny, Op::kAny},  // y, its scales, dy
    .shapes = SameShape,
    .lower = [](const Node& node) -> Launcher {
      return [vectors = node.inputs[1].count(),
              width = node.inputs[0].size(-1)](const Call& call) {
        call.device.Launch(NormalizeBackwardArgs{call.rows * vectors, width,
                                                 call.in[0], call.in[1],
                                                 call.in[2], call.out[0]});
      };
    }};

}  // namespace

const Op kReduceSum = ReduceOp<Reduction::kSum>(
    "reduce_sum",
    [](Backward& b, int) { return Broadcast(b.dy, b.x(0).type()); });

const Op kReduceNorm = ReduceOp<Reduction::kNorm>(
    "reduce_norm",
    [](Backward& b, int) { return b.x(0) * Select(b.y, b.dy / b.y, 0); });

const Op kReduceMax =
    ReduceOp<Reduction::kMax>("reduce_max", [](Backward& b, int) {
      const Value wins = Equal(b.x(0), b.y);
      const Value winners =
          wins.graph().Add(kReduceSum, {wins}, b.node.attributes);
      return Select(wins, b.dy / winners, 0);
    });

const Op kNormalize = {
    .name = "normalize",
    .inputs = {Op::kAny},
    .shapes =
        [](const Node& node) {
          const Shape& shape = node.inputs[0].shape();
          return ShapesIf(!shape.empty(), "an axis",
                          {shape, WithLast(shape, 1)});
        },
    .gradient =
        [](Backward& b, int) {
          return b.y.graph().Add(kNormalizeGradient,
                                 {b.y, b.y.Sibling(1), b.dy});
        },
    .lower = [](const Node& node) -> Launcher {
      return [vectors = node.outputs[1].count(),
              width = node.inputs[0].size(-1),
              epsilon = node.attributes.number](const Call& call) {
        call.device.Launch(NormalizeArgs{call.rows * vectors, width, epsilon,
                                         call.in[0], call.out[0], call.out[1]});
      };
    }};

Value ReduceSum(Value x, int first, int end) {
  return first == end ? x : x.graph().Add(kReduceSum, {x}, {{first, end}});
}

Value ReduceNorm(Value x, int first, int end) {
  return x.graph().Add(kReduceNorm, {x}, {{first, end}});
}

Value ReduceMax(Value x, int first, int end) {
  return x.graph().Add(kReduceMax, {x}, {{first, end}});
}

Value Normalize(Value x, float epsilon) {
  return x.graph().Add(kNormalize, {x}, {.number = epsilon});
}

}  // namespace lockstep::graph
