#include "common/nn/loss.h"

#include "common/graph/op.h"
#include "common/graph/ops.h"
#include "common/nn/functional.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

constexpr double kKerasEpsilon = 1e-7;

// `miss` is one minus the right answer's probability. It is kept above 0, where
// the slope would be infinite for a gamma below 1.
Value FocalFactor(Value miss, float gamma) {
  return gamma == 2 ? miss * miss : Pow(Max(miss, kKerasEpsilon), gamma);
}

// Neither term can cancel the other, and the slope is right at a logit of 0,
// where one that is made of max and abs would have a kink.
Value BinaryCrossEntropy(const Loss& loss, Value logits, Value labels) {
  if (const float smoothing = loss.label_smoothing; smoothing > 0)
    labels = Fma(labels, 1 - smoothing, smoothing / 2);
  const Value if_true = Softplus(-logits);
  const Value if_false = Softplus(logits);
  const Value entropy = Fma(labels, if_true, (1 - labels) * if_false);
  if (!loss.focus) return entropy;
  const Value miss = labels * Sigmoid(-logits) + (1 - labels) * Sigmoid(logits);
  const Value focal = entropy * FocalFactor(miss, loss.focus->gamma);
  const std::optional<float> alpha = loss.focus->alpha;
  return alpha ? focal * Fma(labels, 2 * *alpha - 1, 1 - *alpha) : focal;
}

Value SumOfLastAxis(Value x) { return ReduceSum(x, x.rank() - 1, x.rank()); }

// The result's last axis has the size 1.
Value CategoricalCrossEntropy(const Loss& loss, Value logits, Value shares) {
  if (const double smoothing = loss.label_smoothing; smoothing > 0) {
    shares = Fma(shares, 1 - smoothing,
                 smoothing / static_cast<double>(logits.size(-1)));
  }
  const Value shifted =
      logits - ReduceMax(logits, logits.rank() - 1, logits.rank());
  const Value surprise = Log(SumOfLastAxis(FlushTiny(Exp(shifted)))) - shifted;
  if (!loss.focus) return SumOfLastAxis(shares * surprise);
  const Value miss = 1 - FlushTiny(Exp(-surprise));
  return SumOfLastAxis(shares * surprise *
                       FocalFactor(miss, loss.focus->gamma)) *
         loss.focus->alpha.value_or(1);
}

Value SparseCrossEntropy(const Loss& loss, Value logits, Value labels) {
  const int64_t count = labels.count();
  const int64_t classes = logits.size(-1);
  const Shape vectors = count == 1 ? Shape{classes} : Shape{count, classes};
  logits = Reshape(logits, vectors);
  labels = Reshape(labels, graph::WithLast(vectors, 1));
  const Value losses =
      loss.label_smoothing == 0 && !loss.focus
          ? CrossEntropy(logits, labels)
          : CategoricalCrossEntropy(
                loss, logits, Equal(Range(logits.graph(), classes), labels));
  return Reshape(losses, {count});
}

Value Huber(Value error, float delta) {
  const Value size = Abs(error);
  const Value far = delta * (size - 0.5F * delta);
  const Value near = 0.5 * (error * error);
  return Select(Less(delta, size), far, near);
}

// Gives each label the loss of its last axis.
Value ForEachLabel(Value losses, Value outputs) {
  return Reshape(Broadcast(losses, outputs.type()), {outputs.count()});
}

}  // namespace

Value Loss::Of(Value outputs, Value labels) const {
  const Value flat = Reshape(outputs, {outputs.count()});
  switch (kind) {
    case kCrossEntropy:
      if (soft_labels) {
        return ForEachLabel(
            CategoricalCrossEntropy(*this, outputs,
                                    Reshape(labels, outputs.shape())),
            outputs);
      }
      return SparseCrossEntropy(*this, outputs, labels);
    case kBinaryCrossEntropy:
      return BinaryCrossEntropy(*this, flat, labels);
    case kSquaredError: {
      const Value error = flat - labels;
      return error * error;
    }
    case kAbsoluteError:
      return Abs(flat - labels);
    case kHuber:
      return Huber(flat - labels, delta);
    case kQuantile: {
      const Value shortfall = labels - flat;
      return Max(shortfall * quantile, shortfall * (quantile - 1));
    }
    case kPoisson:
      return flat - labels * Log(flat + kKerasEpsilon);
    case kInBatchSoftmax:
    case kValues:
      LOG(FATAL) << "this loss needs more of the model than its output";
    case kCosineSimilarity:
      break;
  }
  const int last = outputs.rank() - 1;
  const Value wanted = Reshape(labels, outputs.shape());
  return ForEachLabel(-SumOfLastAxis(UnitLength(outputs, last, kKerasEpsilon) *
                                     UnitLength(wanted, last, kKerasEpsilon)),
                      outputs);
}

}  // namespace lockstep
