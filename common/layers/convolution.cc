// Keras's Conv1D and Conv2D.
#include "common/layers/layer.h"
#include "common/layers/window.h"

namespace lockstep {
namespace {

template <int kAxes>
absl::StatusOr<Value> Convolve(const v1::Convolution& options, Value x,
                               LayerContext& layer) {
  constexpr int32_t kDefaultStride[] = {1};
  Window window = {kAxes, options.kernel_size(), options.strides(),
                   options.padding(), /*may_be_causal=*/kAxes == 1};
  if (window.strides.empty()) window.strides = kDefaultStride;
  ABSL_ASSIGN_OR_RETURN(const Value image, AsImage(x, kAxes));
  ABSL_ASSIGN_OR_RETURN(const WindowGeometry g, PlaceWindows(image, window));
  const Shape shape = {g.window.height, g.window.width, x.size(-1),
                       options.filters()};
  // Keras stores a Conv1D's kernel without the height.
  const Value kernel = layer.Weight(
      "kernel", {shape.end() - kAxes - 2, shape.end()}, kGlorotUniform);
  Value y = Convolution(image, Reshape(kernel, shape), g);
  if (options.use_bias()) y = y + layer.Weight("bias", {options.filters()});
  return layer.Activate(options.activation(), FromImage(y, kAxes));
}

const LayerKind kConvolutionLayers[] = {{v1::Layer::kConv1D, Convolve<1>},
                                        {v1::Layer::kConv2D, Convolve<2>}};

}  // namespace
}  // namespace lockstep
