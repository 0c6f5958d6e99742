// Pooling: the maximum or the average of each window over images.
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/graph/op.h"
#include "common/graph/ops.h"
#include "common/graph/ops/geometry.h"

namespace lockstep::graph {
namespace {

Shapes PoolShapes(const Node& node) {
  ABSL_RETURN_IF_ERROR(CheckGeometry(node.inputs[0].shape(), node.attributes));
  const Extent output = GeometryOf(node).output;
  return std::vector<Shape>{
      {output.height, output.width, node.inputs[0].size(2)}};
}

// For one image.
Pooling PoolingOf(const Node& pool) {
  return {pool.op == &kMaxPool ? Pooling::kMax : Pooling::kAverage, 1,
          static_cast<int>(pool.inputs[0].size(2)), GeometryOf(pool)};
}

Launcher LowerPoolGradient(const Node& node) {
  const Node& pool = node.inputs[1].node();
  return [one = PoolingOf(pool)](const Call& call) {
    Pooling pooling = one;
    pooling.images = call.rows;
    call.device.Launch(PoolBackwardArgs{pooling, call.in[0], call.in[1],
                                        call.in[2], call.activation_gradient,
                                        call.out[0]});
  };
}

const Op kPoolGradient = {
    .name = "pool_gradient",
    .inputs = {Op::kRows, Op::kRows, Op::kRows},  // x, y, dy
    .shapes = SameShape,
    .lower = LowerPoolGradient,
    .fuses_activation_gradient = true};

Value PoolGradient(Backward& b, int /*input*/) {
  return b.y.graph().Add(kPoolGradient, {b.x(0), b.y, b.dy});
}

Launcher LowerPool(const Node& node) {
  return [one = PoolingOf(node)](const Call& call) {
    Pooling pooling = one;
    pooling.images = call.rows;
    call.device.Launch(PoolArgs{pooling, call.in[0], call.out[0]});
  };
}

constexpr Op PoolOp(std::string_view name) {
  return {.name = name,
          .inputs = {Op::kRows},
          .integers = kPoolIntegers,
          .shapes = PoolShapes,
          .gradient = PoolGradient,
          .lower = LowerPool};
}

}  // namespace

const Op kMaxPool = PoolOp("max_pool");
const Op kAveragePool = PoolOp("average_pool");

Value Pool(Value x, Pooling::Kind kind, const WindowGeometry& geometry) {
  if (geometry.dilation != Extent{1, 1})
    x.graph().Fail(BadInput("a pool's window cannot be dilated"));
  Attributes attributes = AttributesOf(geometry);
  attributes.integers.resize(kPoolIntegers);
  return x.graph().Add(kind == Pooling::kMax ? kMaxPool : kAveragePool, {x},
                       attributes);
}

}  // namespace lockstep::graph
