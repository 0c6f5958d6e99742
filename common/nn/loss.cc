#include "common/nn/loss.h"

#include "common/graph/ops.h"

namespace lockstep {
namespace {

using graph::Value;

// Neither term can cancel the other, and the slope is right at a logit of 0,
// where one that is made of max and abs would have a kink.
Value BinaryCrossEntropy(Value logits, Value labels) {
  const Value if_true = Softplus(-logits);
  const Value if_false = Softplus(logits);
  return Fma(labels, if_true, (1 - labels) * if_false);
}

Value Huber(Value error, float delta) {
  const Value size = Abs(error);
  const Value far = delta * (size - 0.5F * delta);
  const Value near = 0.5 * (error * error);
  return Select(Less(delta, size), far, near);
}

}  // namespace

Value Loss::Of(Value outputs, Value labels) const {
  const Value error = outputs - labels;
  switch (kind) {
    case kCrossEntropy:
      return CrossEntropy(outputs, labels);
    case kBinaryCrossEntropy:
      return BinaryCrossEntropy(outputs, labels);
    case kSquaredError:
      return error * error;
    case kAbsoluteError:
      return Abs(error);
    case kHuber:
      break;
  }
  return Huber(error, delta);
}

}  // namespace lockstep
