// Softmax, and the cross-entropy of its result.
#include "common/graph/op.h"
#include "common/graph/ops.h"

namespace lockstep::graph {
namespace {

// The vectors along the last axis of a node's first input.
struct Vectors {
  explicit Vectors(const Node& node)
      : width(node.inputs[0].size(-1)),
        per_row(node.inputs[0].count() / width) {}

  int64_t width;
  int64_t per_row;
};

Launcher LowerSoftmax(const Node& node) {
  return [vectors = Vectors(node)](const Call& call) {
    call.device.Launch(SoftmaxArgs{call.rows * vectors.per_row, vectors.width,
                                   call.in[0], call.out[0]});
  };
}

const Op kSoftmaxGradient = {
    .name = "softmax_gradient",
    .inputs = {Op::kAny, Op::kAny},  // y, dy
    .shapes = SameShape,
    .lower = [](const Node& node) -> Launcher {
      return [vectors = Vectors(node)](const Call& call) {
        call.device.Launch(SoftmaxBackwardArgs{
            call.rows * vectors.per_row, vectors.width, call.in[0], call.in[1],
            call.activation_gradient, call.out[0]});
      };
    },
    .fuses_activation_gradient = true};

// With dy as a third input, it gives the gradient.
Launcher LowerCrossEntropy(const Node& node) {
  return [vectors = Vectors(node),
          gradient = node.inputs.size() > 2](const Call& call) {
    call.device.Launch(CrossEntropyArgs{call.rows * vectors.per_row,
                                        vectors.width, call.in[0], call.in[1],
                                        gradient ? call.in[2] : nullptr,
                                        call.activation_gradient, call.out[0]});
  };
}

const Op kCrossEntropyGradient = {.name = "cross_entropy_gradient",
                                  .inputs = {Op::kRows, Op::kRows, Op::kRows},
                                  .shapes = SameShape,
                                  .lower = LowerCrossEntropy,
                                  .fuses_activation_gradient = true};

}  // namespace

const Op kSoftmax = {.name = "softmax",
                     .inputs = {Op::kAny},
                     .shapes =
                         [](const Node& node) {
                           const Shape& shape = node.inputs[0].shape();
                           return ShapesIf(!shape.empty(), "an axis", {shape});
                         },
                     .gradient =
                         [](Backward& b, int) {
                           return b.y.graph().Add(kSoftmaxGradient,
                                                  {b.y, b.dy});
                         },
                     .lower = LowerSoftmax};

const Op kCrossEntropy = {
    .name = "cross_entropy",
    .inputs = {Op::kRows, Op::kRows},
    .shapes =
        [](const Node& node) {
          const Shape losses = WithLast(node.inputs[0].shape(), 1);
          return ShapesIf(!losses.empty() && node.inputs[1].shape() == losses,
                          "one label for each vector of logits", {losses});
        },
    .gradient =
        [](Backward& b, int input) {
          if (input == 1) return Value();
          return b.y.graph().Add(kCrossEntropyGradient, {b.x(0), b.x(1), b.dy});
        },
    .lower = LowerCrossEntropy};

Value Softmax(Value x) { return x.graph().Add(kSoftmax, {x}); }

Value CrossEntropy(Value logits, Value labels) {
  return logits.graph().Add(kCrossEntropy, {logits, labels});
}

}  // namespace lockstep::graph
