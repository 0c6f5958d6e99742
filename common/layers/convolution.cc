// Keras's convolutions in one and two dimensions: plain, depthwise, separable
// and transposed.
#include <string_view>

#include "common/layers/layer.h"
#include "common/layers/window.h"

namespace lockstep {
namespace {

template <typename Options>
Window WindowOfConvolution(int axes, const Options& options) {
  return {.axes = axes,
          .size = options.kernel_size(),
          .strides = options.strides(),
          .padding = options.padding(),
          .dilation = options.dilation_rate()};
}

// Adds a weight of [height, width, inputs, outputs]. Keras stores that of a
// one-dimensional layer without the height.
Value WindowKernel(std::string_view name, int axes, Extent window,
                   int64_t inputs, int64_t outputs, LayerContext& layer) {
  const Shape shape = {window.height, window.width, inputs, outputs};
  return Reshape(
      layer.Weight(name, {shape.end() - axes - 2, shape.end()}, kGlorotUniform),
      shape);
}

// Ends a layer with its bias and its activation.
template <typename Options>
Value FinishConvolution(int axes, const Options& options, Value image,
                        LayerContext& layer) {
  if (options.use_bias())
    image = image + layer.Weight("bias", {image.size(-1)});
  return layer.Activate(options.activation(), FromImage(image, axes));
}

absl::Status CheckConvolutionGroups(const v1::Convolution& options, Value x) {
  if (x.size(-1) % options.groups() == 0 &&
      options.filters() % options.groups() == 0)
    return absl::OkStatus();
  return BadInput(
      "cannot split its %d filters and the %d channels of its input %s into %d "
      "groups; set groups to a number that divides both",
      options.filters(), x.size(-1), ShapeText(x.shape()), options.groups());
}

template <int kAxes>
absl::StatusOr<Value> Convolve(const v1::Convolution& options, Value x,
                               LayerContext& layer) {
  Window window = WindowOfConvolution(kAxes, options);
  window.may_be_causal = kAxes == 1;
  ABSL_ASSIGN_OR_RETURN(const Value image, AsImage(x, kAxes));
  ABSL_ASSIGN_OR_RETURN(const WindowGeometry g, PlaceWindows(image, window));
  ABSL_RETURN_IF_ERROR(CheckConvolutionGroups(options, x));
  const Value kernel =
      WindowKernel("kernel", kAxes, g.window, x.size(-1) / options.groups(),
                   options.filters(), layer);
  return FinishConvolution(kAxes, options, Convolution(image, kernel, g),
                           layer);
}

template <int kAxes>
absl::StatusOr<Value> ConvolveTransposed(const v1::Convolution& options,
                                         Value x, LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(const Value image, AsImage(x, kAxes));
  ABSL_ASSIGN_OR_RETURN(
      const WindowGeometry g,
      PlaceTransposedWindows(image, WindowOfConvolution(kAxes, options)));
  if (options.groups() != 1) return BadInput("has no groups; remove this key");
  const Value kernel = WindowKernel("kernel", kAxes, g.window,
                                    options.filters(), x.size(-1), layer);
  return FinishConvolution(kAxes, options,
                           TransposedConvolution(image, kernel, g), layer);
}

// Convolves each channel by itself, with the weight `name`. Returns an image.
template <typename Options>
absl::StatusOr<Value> ConvolveEachChannel(int axes, const Options& options,
                                          std::string_view name, Value x,
                                          LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(const Value image, AsImage(x, axes));
  ABSL_ASSIGN_OR_RETURN(
      const WindowGeometry g,
      PlaceWindows(image, WindowOfConvolution(axes, options)));
  const int64_t copies = options.depth_multiplier();
  const Value kernel =
      WindowKernel(name, axes, g.window, x.size(-1), copies, layer);
  const Shape grouped = {g.window.height, g.window.width, 1,
                         x.size(-1) * copies};
  return Convolution(image, Reshape(kernel, grouped), g);
}

template <int kAxes>
absl::StatusOr<Value> ConvolveDepthwise(const v1::DepthwiseConvolution& options,
                                        Value x, LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(
      const Value image,
      ConvolveEachChannel(kAxes, options, "kernel", x, layer));
  return FinishConvolution(kAxes, options, image, layer);
}

template <int kAxes>
absl::StatusOr<Value> ConvolveSeparably(const v1::SeparableConvolution& options,
                                        Value x, LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(
      const Value image,
      ConvolveEachChannel(kAxes, options, "depthwise_kernel", x, layer));
  const Shape matrix = {image.size(-1), options.filters()};
  const Value kernel = WindowKernel("pointwise_kernel", kAxes, {1, 1},
                                    matrix[0], matrix[1], layer);
  return FinishConvolution(kAxes, options,
                           MatMul(image, Reshape(kernel, matrix)), layer);
}

const LayerKind kConvolutionLayers[] = {
    {v1::Layer::kConv1D, Convolve<1>},
    {v1::Layer::kConv2D, Convolve<2>},
    {v1::Layer::kConv1DTranspose, ConvolveTransposed<1>},
    {v1::Layer::kConv2DTranspose, ConvolveTransposed<2>},
    {v1::Layer::kDepthwiseConv1D, ConvolveDepthwise<1>},
    {v1::Layer::kDepthwiseConv2D, ConvolveDepthwise<2>},
    {v1::Layer::kSeparableConv1D, ConvolveSeparably<1>},
    {v1::Layer::kSeparableConv2D, ConvolveSeparably<2>}};

}  // namespace
}  // namespace lockstep
