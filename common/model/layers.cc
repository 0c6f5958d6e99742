#include "common/model/layers.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/model/weight_options.h"
#include "common/nn/layers/activation.h"
#include "common/nn/layers/bidirectional.h"
#include "common/nn/layers/conv2d.h"
#include "common/nn/layers/dense.h"
#include "common/nn/layers/dropout.h"
#include "common/nn/layers/embedding.h"
#include "common/nn/layers/gru.h"
#include "common/nn/layers/lstm.h"
#include "common/nn/layers/normalization.h"
#include "common/nn/layers/pooling2d.h"

namespace lockstep {
namespace {

// The activation if a layer's own kernel can apply it, and otherwise none.
Activation FusedActivation(const v1::Activation& spec) {
  switch (spec.kind_case()) {
    case v1::Activation::kRelu:
      return {Activation::kRelu};
    case v1::Activation::kTanh:
      return {Activation::kTanh};
    case v1::Activation::kSigmoid:
      return {Activation::kSigmoid};
    case v1::Activation::kLeakyRelu:
      return {Activation::kLeakyRelu,
              spec.leaky_relu().has_negative_slope()
                  ? static_cast<float>(spec.leaky_relu().negative_slope())
                  : 0.2F};
    case v1::Activation::kSoftmax:
    case v1::Activation::kGelu:
    case v1::Activation::kSilu:
    case v1::Activation::kElu:
    case v1::Activation::kLinear:
    case v1::Activation::KIND_NOT_SET:
      break;
  }
  return {};
}

// A layer for an activation that cannot be fused, and otherwise null.
std::unique_ptr<Layer> NewUnfused(const v1::Activation& spec,
                                  const Shape& input) {
  switch (spec.kind_case()) {
    case v1::Activation::kSoftmax:
      return NewSoftmax(input);
    case v1::Activation::kGelu:
      return NewUnfusedActivation(input, {UnfusedActivation::kGelu});
    case v1::Activation::kSilu:
      return NewUnfusedActivation(input, {UnfusedActivation::kSilu});
    case v1::Activation::kElu:
      return NewUnfusedActivation(
          input,
          {UnfusedActivation::kElu, static_cast<float>(spec.elu().alpha())});
    case v1::Activation::kRelu:
    case v1::Activation::kTanh:
    case v1::Activation::kSigmoid:
    case v1::Activation::kLeakyRelu:
    case v1::Activation::kLinear:
    case v1::Activation::KIND_NOT_SET:
      break;
  }
  return nullptr;
}

Extent ExtentOr(absl::Span<const int32_t> sizes, Extent otherwise) {
  return sizes.empty() ? otherwise : Extent{sizes.front(), sizes.back()};
}

// These run as their two-dimensional kin, on an image that is one pixel high.
bool IsOneDimensional(const v1::Layer& spec) {
  return spec.has_conv1d() || spec.has_max_pooling1d() ||
         spec.has_average_pooling1d() || spec.has_global_max_pooling1d() ||
         spec.has_global_average_pooling1d();
}

bool IsGlobal(const v1::Layer& spec) {
  return spec.has_global_max_pooling1d() ||
         spec.has_global_average_pooling1d() ||
         spec.has_global_max_pooling2d() || spec.has_global_average_pooling2d();
}

absl::StatusOr<WindowOptions> WindowOf(Extent size, Extent strides,
                                       v1::Padding padding,
                                       bool may_be_causal) {
  if (padding == v1::PADDING_CAUSAL && !may_be_causal)
    return BadInput("only conv1d has causal padding");
  return WindowOptions{size, strides, padding != v1::PADDING_VALID,
                       padding == v1::PADDING_CAUSAL};
}

LayerOr NewConvolution(const Shape& input, const v1::Convolution& spec,
                       bool one_dimensional, Activation activation) {
  Extent size = ExtentOr(spec.kernel_size(), {});
  Extent strides = ExtentOr(spec.strides(), {1, 1});
  if (one_dimensional) size.height = strides.height = 1;
  ABSL_ASSIGN_OR_RETURN(
      const WindowOptions window,
      WindowOf(size, strides, spec.padding(), one_dimensional));
  return NewConv2d(input,
                   {spec.filters(), window, activation, spec.use_bias()});
}

LayerOr NewPooling(const Shape& input, Pooling::Kind kind,
                   const v1::Pooling& spec, bool one_dimensional) {
  Extent size = ExtentOr(spec.pool_size(), {2, 2});
  Extent strides = ExtentOr(spec.strides(), size);
  if (one_dimensional) size.height = strides.height = 1;
  ABSL_ASSIGN_OR_RETURN(const WindowOptions window,
                        WindowOf(size, strides, spec.padding(), false));
  return NewPooling2d(input, kind, window);
}

LayerOr NewGlobalPooling(const Shape& input, Pooling::Kind kind) {
  const Extent all = input.size() == 3 ? Extent{static_cast<int>(input[0]),
                                                static_cast<int>(input[1])}
                                       : Extent();
  return NewPooling2d(input, kind, {all, all});
}

LayerOr NewRecurrent(const Shape& input, const v1::Recurrent& spec, bool gru) {
  return (gru ? NewGru : NewLstm)(input,
                                  {spec.units(), spec.return_sequences()});
}

LayerOr NewBidirectionalLayer(const Shape& input,
                              const v1::Bidirectional& spec) {
  const v1::Recurrent& each = spec.has_gru() ? spec.gru() : spec.lstm();
  ABSL_ASSIGN_OR_RETURN(auto forward,
                        NewRecurrent(input, each, spec.has_gru()));
  ABSL_ASSIGN_OR_RETURN(auto backward,
                        NewRecurrent(input, each, spec.has_gru()));
  return NewBidirectional(input, std::move(forward), std::move(backward));
}

LayerOr NewEmbeddingLayer(const Shape& input, const v1::Embedding& spec,
                          int index, Tokens tokens) {
  if (index > 0) return BadInput("must be the first layer, since it takes ids");
  if (tokens.count == 0 && !spec.has_input_dim()) {
    return BadInput(
        "needs data.text with a vocabulary, or input_dim if the features are "
        "ids");
  }
  if (tokens.count == 0)
    return NewEmbedding(input, {spec.input_dim(), spec.output_dim()});
  if (spec.has_input_dim() && spec.input_dim() < tokens.vocabulary) {
    return BadInput("input_dim is less than the vocabulary's %d ids; remove it",
                    tokens.vocabulary);
  }
  return NewEmbedding({tokens.count},
                      {std::max<int64_t>(spec.input_dim(), tokens.vocabulary),
                       spec.output_dim(), ElementCount(input) - tokens.count});
}

// Null for a layer that computes nothing.
LayerOr NewLayer(const v1::Layer& spec, int index, const Shape& input,
                 Activation activation, Tokens tokens) {
  switch (spec.kind_case()) {
    case v1::Layer::kDense:
      return NewDense(
          input, {spec.dense().units(), activation, spec.dense().use_bias()});
    case v1::Layer::kConv1D:
      return NewConvolution(input, spec.conv1d(), true, activation);
    case v1::Layer::kConv2D:
      return NewConvolution(input, spec.conv2d(), false, activation);
    case v1::Layer::kMaxPooling1D:
      return NewPooling(input, Pooling::kMax, spec.max_pooling1d(), true);
    case v1::Layer::kMaxPooling2D:
      return NewPooling(input, Pooling::kMax, spec.max_pooling2d(), false);
    case v1::Layer::kAveragePooling1D:
      return NewPooling(input, Pooling::kAverage, spec.average_pooling1d(),
                        true);
    case v1::Layer::kAveragePooling2D:
      return NewPooling(input, Pooling::kAverage, spec.average_pooling2d(),
                        false);
    case v1::Layer::kGlobalMaxPooling1D:
    case v1::Layer::kGlobalMaxPooling2D:
      return NewGlobalPooling(input, Pooling::kMax);
    case v1::Layer::kGlobalAveragePooling1D:
    case v1::Layer::kGlobalAveragePooling2D:
      return NewGlobalPooling(input, Pooling::kAverage);
    case v1::Layer::kDropout:
      return NewDropout(input, spec.dropout().rate(), index);
    case v1::Layer::kLstm:
      return NewRecurrent(input, spec.lstm(), false);
    case v1::Layer::kGru:
      return NewRecurrent(input, spec.gru(), true);
    case v1::Layer::kBidirectional:
      return NewBidirectionalLayer(input, spec.bidirectional());
    case v1::Layer::kEmbedding:
      return NewEmbeddingLayer(input, spec.embedding(), index, tokens);
    case v1::Layer::kLayerNormalization:
      return NewLayerNormalization(input, spec.layer_normalization().epsilon());
    case v1::Layer::kBatchNormalization:
      return NewBatchNormalization(input, spec.batch_normalization().epsilon(),
                                   spec.batch_normalization().momentum());
    case v1::Layer::kActivation:
    case v1::Layer::kRelu:
    case v1::Layer::kLeakyRelu:
    case v1::Layer::kTanh:
    case v1::Layer::kSigmoid:
    case v1::Layer::kSoftmax:
    case v1::Layer::kGelu:
    case v1::Layer::kSilu:
    case v1::Layer::kElu:
      if (activation.kind == Activation::kLinear) break;
      return NewActivation(input, activation);
    case v1::Layer::kFlatten:
    case v1::Layer::kReshape:
    case v1::Layer::KIND_NOT_SET:
      break;
  }
  return nullptr;
}

absl::Status ReshapeToImage(const v1::Layer& spec, Network& network) {
  const Shape input = network.output_shape();
  ABSL_RETURN_IF_ERROR(CheckSequence(input));
  const v1::Pooling& pooling = spec.has_max_pooling1d()
                                   ? spec.max_pooling1d()
                                   : spec.average_pooling1d();
  if (std::max({spec.conv1d().kernel_size_size(), spec.conv1d().strides_size(),
                pooling.pool_size_size(), pooling.strides_size()}) > 1)
    return BadInput("takes one number for each size and stride");
  return network.Reshape({1, input[0], input[1]});
}

}  // namespace

std::optional<v1::Activation> ActivationOf(const v1::Layer& layer) {
  v1::Activation activation;
  switch (layer.kind_case()) {
    case v1::Layer::kDense:
      return layer.dense().activation();
    case v1::Layer::kConv1D:
      return layer.conv1d().activation();
    case v1::Layer::kConv2D:
      return layer.conv2d().activation();
    case v1::Layer::kActivation:
      if (layer.activation().has_linear()) return std::nullopt;
      return layer.activation();
    case v1::Layer::kEmbedding:
    case v1::Layer::kLayerNormalization:
    case v1::Layer::kBatchNormalization:
      break;
    case v1::Layer::kRelu:
      activation.mutable_relu();
      break;
    case v1::Layer::kLeakyRelu:
      activation.mutable_leaky_relu()->set_negative_slope(
          layer.leaky_relu().has_negative_slope()
              ? layer.leaky_relu().negative_slope()
              : 0.3);
      break;
    case v1::Layer::kTanh:
    case v1::Layer::kLstm:
    case v1::Layer::kGru:
    case v1::Layer::kBidirectional:
      activation.mutable_tanh();
      break;
    case v1::Layer::kSigmoid:
      activation.mutable_sigmoid();
      break;
    case v1::Layer::kSoftmax:
      activation.mutable_softmax();
      break;
    case v1::Layer::kGelu:
      activation.mutable_gelu();
      break;
    case v1::Layer::kSilu:
      activation.mutable_silu();
      break;
    case v1::Layer::kElu:
      *activation.mutable_elu() = layer.elu();
      break;
    case v1::Layer::kMaxPooling1D:
    case v1::Layer::kMaxPooling2D:
    case v1::Layer::kAveragePooling1D:
    case v1::Layer::kAveragePooling2D:
    case v1::Layer::kGlobalMaxPooling1D:
    case v1::Layer::kGlobalMaxPooling2D:
    case v1::Layer::kGlobalAveragePooling1D:
    case v1::Layer::kGlobalAveragePooling2D:
    case v1::Layer::kDropout:
    case v1::Layer::kFlatten:
    case v1::Layer::kReshape:
    case v1::Layer::KIND_NOT_SET:
      return std::nullopt;
  }
  return activation;
}

absl::Status AddLayer(const v1::Layer& spec, int index, const std::string& name,
                      const v1::Activation& activation, Tokens tokens,
                      Network& network) {
  if (spec.has_flatten()) return network.Reshape({-1});
  if (spec.has_reshape()) {
    return network.Reshape({spec.reshape().target_shape().begin(),
                            spec.reshape().target_shape().end()});
  }
  if (IsOneDimensional(spec))
    ABSL_RETURN_IF_ERROR(ReshapeToImage(spec, network));
  const size_t earlier = network.parameters().size();
  ABSL_ASSIGN_OR_RETURN(auto layer,
                        NewLayer(spec, index, network.output_shape(),
                                 FusedActivation(activation), tokens));
  if (layer) ABSL_RETURN_IF_ERROR(network.Add(name, std::move(layer)));

  const absl::Span<Parameter> added =
      network.mutable_parameters().subspan(earlier);
  // Keras stores this kernel without the height of 1.
  if (spec.has_conv1d()) added[0].shape.erase(added[0].shape.begin());
  for (Parameter& parameter : added) ApplyWeightOptions(spec, parameter);
  if (const int64_t channels = network.output_shape().back();
      IsGlobal(spec) || IsOneDimensional(spec)) {
    ABSL_RETURN_IF_ERROR(network.Reshape(IsGlobal(spec) ? Shape{channels}
                                                        : Shape{-1, channels}));
  }
  auto unfused = NewUnfused(activation, network.output_shape());
  return unfused ? network.Add(name, std::move(unfused)) : absl::OkStatus();
}

}  // namespace lockstep
