// The activations, and the layers that are nothing but one.
#include "common/layers/layer.h"
#include "common/nn/functional.h"

namespace lockstep {
namespace {

absl::StatusOr<Value> AnyActivation(const v1::Activation& options, Value x,
                                    LayerContext& layer) {
  if (options.has_linear()) layer.KeepsActivation();
  return layer.Activate(options, x);
}

// A layer whose options are those of one case of v1::Activation.
template <auto kCase, typename Options>
absl::StatusOr<Value> OneActivation(const Options& options, Value x,
                                    LayerContext& layer) {
  v1::Activation activation;
  *(activation.*kCase)() = options;
  return layer.Activate(activation, x);
}

absl::StatusOr<Value> LeakyReluLayer(const v1::LeakyRelu& options, Value x,
                                     LayerContext& layer) {
  v1::Activation activation;
  activation.mutable_leaky_relu()->set_negative_slope(
      options.has_negative_slope() ? options.negative_slope() : 0.3);
  return layer.Activate(activation, x);
}

const LayerKind kActivationLayers[] = {
    {v1::Layer::kActivation, AnyActivation},
    {v1::Layer::kLeakyRelu, LeakyReluLayer},
    {v1::Layer::kRelu, OneActivation<&v1::Activation::mutable_relu, v1::Plain>},
    {v1::Layer::kTanh, OneActivation<&v1::Activation::mutable_tanh, v1::Plain>},
    {v1::Layer::kSigmoid,
     OneActivation<&v1::Activation::mutable_sigmoid, v1::Plain>},
    {v1::Layer::kSoftmax,
     OneActivation<&v1::Activation::mutable_softmax, v1::Plain>},
    {v1::Layer::kGelu, OneActivation<&v1::Activation::mutable_gelu, v1::Plain>},
    {v1::Layer::kSilu, OneActivation<&v1::Activation::mutable_silu, v1::Plain>},
    {v1::Layer::kElu, OneActivation<&v1::Activation::mutable_elu, v1::Elu>}};

Value Elu(Value x, double alpha) {
  // Without the Min, the side that is not chosen could overflow, and its
  // gradient would be 0 * infinity.
  const Value dip = alpha * (FlushTiny(Exp(Min(x, 0))) - 1);
  return Select(Less(0, x), x, dip);
}

}  // namespace

Value ApplyActivation(const v1::Activation& activation, Value x) {
  switch (activation.kind_case()) {
    case v1::Activation::kRelu:
      return Relu(x);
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
      return Gelu(x);
    case v1::Activation::kSilu:
      return x * Sigmoid(x);
    case v1::Activation::kElu:
      return Elu(x, activation.elu().alpha());
    case v1::Activation::kLinear:
    case v1::Activation::KIND_NOT_SET:
      break;
  }
  return x;
}

}  // namespace lockstep
