#include "common/model/architecture.h"

#include <map>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/job/job_rules.h"
#include "common/nn/activation.h"
#include "common/nn/conv2d.h"
#include "common/nn/dense.h"
#include "common/nn/dropout.h"
#include "common/nn/lstm.h"
#include "common/nn/pooling2d.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

// What a layer applies last. Layers that only move or drop values have none.
std::optional<v1::Activation> ActivationOf(const v1::Layer& layer) {
  v1::Activation activation;
  switch (layer.kind_case()) {
    case v1::Layer::kDense:
      return layer.dense().activation();
    case v1::Layer::kConv2D:
      return layer.conv2d().activation();
    case v1::Layer::kActivation:
      if (layer.activation().has_linear()) return std::nullopt;
      return layer.activation();
    case v1::Layer::kRelu:
      activation.mutable_relu();
      return activation;
    case v1::Layer::kLeakyRelu:
      activation.mutable_leaky_relu()->set_negative_slope(
          layer.leaky_relu().has_negative_slope()
              ? layer.leaky_relu().negative_slope()
              : 0.3);
      return activation;
    case v1::Layer::kTanh:
    case v1::Layer::kLstm:
      activation.mutable_tanh();
      return activation;
    case v1::Layer::kSigmoid:
      activation.mutable_sigmoid();
      return activation;
    case v1::Layer::kSoftmax:
      activation.mutable_softmax();
      return activation;
    default:
      return std::nullopt;
  }
}

// Softmax counts as linear here: it follows as a layer of its own.
Activation Pointwise(const v1::Activation& spec) {
  if (spec.has_relu()) return {Activation::kRelu};
  if (spec.has_tanh()) return {Activation::kTanh};
  if (spec.has_sigmoid()) return {Activation::kSigmoid};
  if (!spec.has_leaky_relu()) return {};
  return {Activation::kLeakyRelu,
          spec.leaky_relu().has_negative_slope()
              ? static_cast<float>(spec.leaky_relu().negative_slope())
              : 0.2F};
}

Extent ExtentOr(absl::Span<const int32_t> sizes, Extent otherwise) {
  return sizes.empty() ? otherwise : Extent{sizes.front(), sizes.back()};
}

LayerOr NewPooling(const Shape& input, Pooling::Kind kind,
                   const v1::Pooling2d& spec) {
  const Extent size = ExtentOr(spec.pool_size(), {2, 2});
  return NewPooling2d(input, kind,
                      {size, ExtentOr(spec.strides(), size),
                       spec.padding() == v1::PADDING_SAME});
}

// Null for a layer that computes nothing.
LayerOr NewLayer(const v1::Layer& spec, int index, const Shape& input,
                 Activation activation) {
  switch (spec.kind_case()) {
    case v1::Layer::kDense:
      return NewDense(
          input, {spec.dense().units(), activation, spec.dense().use_bias()});
    case v1::Layer::kConv2D: {
      const v1::Conv2d& conv = spec.conv2d();
      const WindowOptions window = {ExtentOr(conv.kernel_size(), {}),
                                    ExtentOr(conv.strides(), {1, 1}),
                                    conv.padding() == v1::PADDING_SAME};
      return NewConv2d(input,
                       {conv.filters(), window, activation, conv.use_bias()});
    }
    case v1::Layer::kMaxPooling2D:
      return NewPooling(input, Pooling::kMax, spec.max_pooling2d());
    case v1::Layer::kAveragePooling2D:
      return NewPooling(input, Pooling::kAverage, spec.average_pooling2d());
    case v1::Layer::kDropout:
      return NewDropout(input, spec.dropout().rate(), index);
    case v1::Layer::kLstm:
      return NewLstm(input,
                     {spec.lstm().units(), spec.lstm().return_sequences()});
    default:
      if (activation.kind == Activation::kLinear) return nullptr;
      return NewActivation(input, activation);
  }
}

absl::Status AddLayer(const v1::Layer& spec, int index, const std::string& name,
                      const v1::Activation& activation, Network& network) {
  if (spec.has_flatten()) return network.Reshape({-1});
  if (spec.has_reshape()) {
    return network.Reshape({spec.reshape().target_shape().begin(),
                            spec.reshape().target_shape().end()});
  }
  ABSL_ASSIGN_OR_RETURN(
      auto layer,
      NewLayer(spec, index, network.output_shape(), Pointwise(activation)));
  if (layer) ABSL_RETURN_IF_ERROR(network.Add(name, std::move(layer)));
  return activation.has_softmax()
             ? network.Add(name, NewSoftmax(network.output_shape()))
             : absl::OkStatus();
}

absl::Status CheckOutputs(const v1::JobSpec& job, const Network& network,
                          const v1::Activation& last) {
  const v1::Loss& loss = job.loss();
  const int64_t outputs = network.output_width();
  const int layer = LastSizedLayer(job);
  if (network.weight_count() == 0) {
    return BadInput(
        "model: has no weights to train; add a layer such as dense: {units: "
        "1}");
  }
  if (network.output_shape().back() != outputs) {
    return BadInput(
        "model[%d]: the model ends in the shape %s, but a row has one label; "
        "put a flatten layer before the last dense layer",
        layer, ShapeText(network.output_shape()));
  }
  if (loss.has_cross_entropy() && outputs == 1) {
    return BadInput(
        "model[%d]: has 1 output, but cross_entropy needs one for each class; "
        "raise its units, or use binary_cross_entropy for two classes",
        layer);
  }
  if (!loss.has_cross_entropy() && outputs != 1) {
    return BadInput(
        "model[%d]: has %d outputs, but the loss %s needs 1; end in dense: "
        "{units: 1}, or use cross_entropy for classes",
        layer, outputs, CaseName(loss));
  }
  if (last.has_softmax() && outputs == 1) {
    return BadInput(
        "model[%d]: a softmax over 1 output is always 1; use sigmoid", layer);
  }
  const v1::CrossEntropy& entropy = loss.has_cross_entropy()
                                        ? loss.cross_entropy()
                                        : loss.binary_cross_entropy();
  if (entropy.has_from_logits() &&
      entropy.from_logits() == (last.has_softmax() || last.has_sigmoid())) {
    return BadInput(
        "loss.%s.from_logits: disagrees with the model, which ends in %s; "
        "remove this key",
        CaseName(loss), entropy.from_logits() ? "probabilities" : "logits");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Architecture> BuildArchitecture(const v1::JobSpec& job,
                                               const Shape& row) {
  const int64_t width = ElementCount(row);
  if (width > kMaxElements) {
    return BadInput(
        "data: a row has more values than the limit of %s; list its widest "
        "columns under data.ignore",
        Grouped(kMaxElements));
  }
  const Shape input =
      job.data().shape().empty()
          ? row
          : Shape(job.data().shape().begin(), job.data().shape().end());
  if (ElementCount(input) != width) {
    return BadInput(
        "data.shape: %s does not multiply to the %d values that a row has; "
        "correct it, or choose the columns with data.features or data.ignore",
        ShapeText(input), width);
  }
  int last = job.model_size() - 1;
  while (last > 0 && !ActivationOf(job.model(last))) --last;
  const v1::Activation last_activation =
      ActivationOf(job.model(last)).value_or(v1::Activation());
  const bool left_to_loss =
      IsClassifier(job) &&
      (last_activation.has_softmax() || last_activation.has_sigmoid());

  Architecture result = {
      .network = Network(input),
      .input = input,
      .ends_linear = Pointwise(last_activation).kind == Activation::kLinear &&
                     !last_activation.has_softmax()};
  if (last_activation.has_relu() || last_activation.has_sigmoid())
    result.least_output = 0;
  if (last_activation.has_tanh()) result.least_output = -1;
  if (last_activation.has_tanh() || last_activation.has_sigmoid())
    result.greatest_output = 1;
  Network& network = result.network;
  std::map<std::string, int> uses;
  for (int i = 0; i < job.model_size(); ++i) {
    const std::string kind = CaseName(job.model(i));
    const int earlier = uses[kind]++;
    const std::string name =
        earlier == 0 ? kind : absl::StrCat(kind, "_", earlier);
    const int64_t weights_before = network.weight_count();
    const auto activation =
        i == last && left_to_loss ? std::nullopt : ActivationOf(job.model(i));
    const absl::Status added = AddLayer(
        job.model(i), i, name, activation.value_or(v1::Activation()), network);
    if (!added.ok())
      return BadInput("model[%d].%s: %s", i, kind, added.message());
    result.layers.push_back({name, network.output_shape(),
                             network.weight_count() - weights_before});
  }
  ABSL_RETURN_IF_ERROR(CheckOutputs(job, network, last_activation));
  return result;
}

int LastSizedLayer(const v1::JobSpec& job) {
  int index = job.model_size() - 1;
  while (index > 0 && !job.model(index).has_dense() &&
         !job.model(index).has_conv2d() && !job.model(index).has_lstm())
    --index;
  return index;
}

}  // namespace lockstep
