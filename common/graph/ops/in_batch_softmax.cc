// The loss of two-tower retrieval. It goes lane by lane. A lane of n rows keeps
// its n by n logits where the `lane_rows` floats of its first row begin.
#include "common/graph/op.h"
#include "common/graph/ops.h"
#include "glog/logging.h"

namespace lockstep::graph {
namespace {

// Calls run(first row, rows) for each lane that has any.
template <typename Run>
void ForEachLaneOf(const Call& call, int64_t lane_rows, const Run& run) {
  const LaneLayout& layout = call.lanes.layout;
  for (int lane = layout.held.first; lane < layout.held.end(); ++lane) {
    const int64_t rows = layout.Start(lane + 1) - layout.Start(lane);
    CHECK_LE(rows, lane_rows);
    if (rows > 0) run(layout.Start(lane), rows);
  }
}

// The outputs are the losses, and for the gradient the logits and the labels.
Shapes InBatchShapes(const Node& node) {
  const Shape& vector = node.inputs[0].shape();
  const int64_t lane_rows = node.attributes.integers[0];
  return ShapesIf(vector.size() == 1 && node.inputs[1].shape() == vector &&
                      node.inputs[2].count() == 1 && lane_rows > 0,
                  "two vectors of one size, and one offset",
                  {{1}, {lane_rows}, {1}});
}

Launcher LowerInBatchSoftmax(const Node& node) {
  return [width = node.inputs[0].count(), identity = node.inputs[3].count(),
          lane_rows = node.attributes.integers[0]](const Call& call) {
    ForEachLaneOf(call, lane_rows, [&](int64_t first, int64_t rows) {
      const auto vectors = [&](int input) {
        return Operand::RowMajor(call.in[input] + first * width, width);
      };
      float* const logits = call.out[1] + first * lane_rows;
      float* const labels = call.out[2] + first;
      call.device.Launch(MatMulArgs{.m = rows,
                                    .n = rows,
                                    .k = width,
                                    .a = vectors(0),
                                    .b = vectors(1).Transposed(),
                                    .out = logits});
      call.device.Launch(MaskScoresArgs{rows, identity, call.in[2] + first,
                                        call.in[3] + first * identity, logits,
                                        labels});
      call.device.Launch(CrossEntropyArgs{.vectors = rows,
                                          .width = rows,
                                          .logits = logits,
                                          .labels = labels,
                                          .out = call.out[0] + first});
    });
  };
}

Launcher LowerInBatchGradient(const Node& node) {
  return [width = node.inputs[0].count(),
          lane_rows = node.inputs[2].count()](const Call& call) {
    ForEachLaneOf(call, lane_rows, [&](int64_t first, int64_t rows) {
      float* const slopes = call.out[2] + first * lane_rows;
      call.device.Launch(
          CrossEntropyArgs{.vectors = rows,
                           .width = rows,
                           .logits = call.in[2] + first * lane_rows,
                           .labels = call.in[3] + first,
                           .dy = call.in[4] + first,
                           .out = slopes});
      const Operand by_query = Operand::RowMajor(slopes, rows);
      for (const int side : {0, 1}) {
        call.device.Launch(MatMulArgs{
            .m = rows,
            .n = width,
            .k = rows,
            .a = side == 0 ? by_query : by_query.Transposed(),
            .b = Operand::RowMajor(call.in[1 - side] + first * width, width),
            .out = call.out[side] + first * width});
      }
    });
  };
}

// Takes the queries, the candidates, the logits, the labels and dy. Gives the
// gradients of the first three.
const Op kInBatchSoftmaxGradient = {
    .name = "in_batch_softmax_gradient",
    .inputs = {Op::kRows, Op::kRows, Op::kRows, Op::kRows, Op::kRows},
    .scope = Scope::kLane,
    .shapes = [](const Node& node) -> Shapes {
      return std::vector{node.inputs[0].shape(), node.inputs[1].shape(),
                         node.inputs[2].shape()};
    },
    .lower = LowerInBatchGradient};

Value InBatchGradient(Backward& b, int input) {
  if (input > 1) return {};
  if (!b.shared) {
    b.shared = b.y.graph().Add(
        kInBatchSoftmaxGradient,
        {b.x(0), b.x(1), b.node.outputs[1], b.node.outputs[2], b.dy});
  }
  return b.shared.node().outputs[input];
}

}  // namespace

const Op kInBatchSoftmax = {
    .name = "in_batch_softmax",
    .inputs = {Op::kRows, Op::kRows, Op::kRows, Op::kRows},
    .integers = 1,
    .scope = Scope::kLane,
    .shapes = InBatchShapes,
    .gradient = InBatchGradient,
    .lower = LowerInBatchSoftmax};

Value InBatchSoftmax(Value query, Value candidate, Value offset, Value identity,
                     int64_t lane_rows) {
  return query.graph().Add(kInBatchSoftmax,
                           {query, candidate, offset, identity}, {{lane_rows}});
}

}  // namespace lockstep::graph
