// The activations, and the layers that are nothing but one.
#include <limits>
#include <numbers>

#include "common/layers/axes.h"
#include "common/layers/layer.h"
#include "common/nn/functional.h"

namespace lockstep {
namespace {

absl::StatusOr<Value> AnyActivation(const v1::Activation& options, Value x,
                                    LayerContext& layer) {
  if (options.has_linear()) layer.KeepsActivation();
  layer.KeepsMask();
  return layer.Activate(options, x);
}

// A layer whose options are those of one case of v1::Activation.
template <auto kCase, typename Options>
absl::StatusOr<Value> OneActivation(const Options& options, Value x,
                                    LayerContext& layer) {
  v1::Activation activation;
  *(activation.*kCase)() = options;
  return AnyActivation(activation, x, layer);
}

absl::StatusOr<Value> LeakyReluLayer(const v1::LeakyRelu& options, Value x,
                                     LayerContext& layer) {
  v1::Activation activation;
  activation.mutable_leaky_relu()->set_negative_slope(
      options.has_negative_slope() ? options.negative_slope() : 0.3);
  return AnyActivation(activation, x, layer);
}

// Along the steps, it gives nothing to those that are masked.
absl::StatusOr<Value> SoftmaxLayer(const v1::Softmax& options, Value x,
                                   LayerContext& layer) {
  const int last = x.rank() - 1;
  ABSL_ASSIGN_OR_RETURN(const int axis, AxisOf(x, options.axis()));
  if (axis == last) {
    return OneActivation<&v1::Activation::mutable_softmax>(v1::Plain(), x,
                                                           layer);
  }
  if (layer.mask()) {
    x = Select(WithUnitAxis(layer.mask()), x,
               std::numeric_limits<float>::lowest());
  }
  layer.KeepsMask();
  // It has a sigmoid's range, and no logits that a loss could take.
  v1::Activation range;
  range.mutable_sigmoid();
  layer.EndsIn(range);
  return MoveAxis(Softmax(MoveAxis(x, axis, last)), last, axis);
}

const LayerKind kActivationLayers[] = {
    {v1::Layer::kActivation, AnyActivation},
    {v1::Layer::kLeakyRelu, LeakyReluLayer},
    {v1::Layer::kRelu, OneActivation<&v1::Activation::mutable_relu, v1::Relu>},
    {v1::Layer::kTanh, OneActivation<&v1::Activation::mutable_tanh, v1::Plain>},
    {v1::Layer::kSigmoid,
     OneActivation<&v1::Activation::mutable_sigmoid, v1::Plain>},
    {v1::Layer::kSoftmax, SoftmaxLayer},
    {v1::Layer::kGelu, OneActivation<&v1::Activation::mutable_gelu, v1::Gelu>},
    {v1::Layer::kSilu, OneActivation<&v1::Activation::mutable_silu, v1::Plain>},
    {v1::Layer::kSelu, OneActivation<&v1::Activation::mutable_selu, v1::Plain>},
    {v1::Layer::kSoftplus,
     OneActivation<&v1::Activation::mutable_softplus, v1::Plain>},
    {v1::Layer::kElu, OneActivation<&v1::Activation::mutable_elu, v1::Elu>}};

Value Elu(Value x, double alpha) {
  // Without the Min, the side that is not chosen could overflow, and its
  // gradient would be 0 * infinity.
  const Value dip = alpha * (FlushTiny(Exp(Min(x, 0))) - 1);
  return Select(Less(0, x), x, dip);
}

Value ReluWith(const v1::Relu& options, Value x) {
  const double threshold = options.threshold();
  Value y = threshold == 0 ? Relu(x) : Select(Less(threshold, x), x, 0);
  if (options.has_max_value()) y = Min(y, options.max_value());
  if (options.negative_slope() == 0) return y;
  return y - Relu(threshold - x) * options.negative_slope();
}

Value HardSigmoid(Value x) { return Min(Relu(x + 3), 6) / 6; }

Value GeluByTanh(Value x) {
  constexpr double kScale = std::numbers::inv_sqrtpi * std::numbers::sqrt2;
  return x * Fma(Tanh(Fma(x * x, 0.044715 * kScale, kScale) * x), 0.5, 0.5);
}

}  // namespace

Value ApplyActivation(const v1::Activation& activation, Value x) {
  switch (activation.kind_case()) {
    case v1::Activation::kRelu:
      return ReluWith(activation.relu(), x);
    case v1::Activation::kLeakyRelu: {
      const v1::LeakyRelu& options = activation.leaky_relu();
      return LeakyRelu(x, options.has_negative_slope()
                              ? static_cast<float>(options.negative_slope())
                              : 0.2F);
    }
    case v1::Activation::kTanh:
      return Tanh(x);
    case v1::Activation::kSigmoid:
      return Sigmoid(x);
    case v1::Activation::kSoftmax:
      return Softmax(x);
    case v1::Activation::kGelu:
      return activation.gelu().approximate() ? GeluByTanh(x) : Gelu(x);
    case v1::Activation::kSilu:
      return x * Sigmoid(x);
    case v1::Activation::kElu:
      return Elu(x, activation.elu().alpha());
    case v1::Activation::kSelu:
      return Elu(x, 1.6732632423543772) * 1.0507009873554805;
    case v1::Activation::kSoftplus:
      return Softplus(x);
    case v1::Activation::kExponential:
      return Exp(x);
    case v1::Activation::kRelu6:
      return Min(Relu(x), 6);
    case v1::Activation::kHardSigmoid:
      return HardSigmoid(x);
    case v1::Activation::kHardSilu:
      return x * HardSigmoid(x);
    case v1::Activation::kMish:
      return x * Tanh(Softplus(x));
    case v1::Activation::kSoftsign:
      return x / (Abs(x) + 1);
    case v1::Activation::kLinear:
    case v1::Activation::KIND_NOT_SET:
      break;
  }
  return x;
}

}  // namespace lockstep
