// Max and average pooling, over windows or over all positions.
#include "common/layers/layer.h"
#include "common/layers/window.h"

namespace lockstep {
namespace {

template <int kAxes, Pooling::Kind kKind>
absl::StatusOr<Value> PoolWindows(const v1::Pooling& options, Value x,
                                  LayerContext& layer) {
  constexpr int32_t kDefaultSize[] = {2};
  Window window = {kAxes, options.pool_size(), options.strides(),
                   options.padding()};
  if (window.size.empty()) window.size = kDefaultSize;
  if (window.strides.empty()) window.strides = window.size;
  ABSL_ASSIGN_OR_RETURN(const Value image, AsImage(x, kAxes));
  ABSL_ASSIGN_OR_RETURN(const WindowGeometry g, PlaceWindows(image, window));
  layer.KeepsActivation();
  return FromImage(Pool(image, kKind, g), kAxes);
}

// The mean of the steps that `mask` keeps, or zeros if it keeps none.
Value MeanOfKeptSteps(Value x, Value mask) {
  const Value kept = Reshape(mask, {x.size(0), 1});
  return ReduceSum(Select(kept, x, 0), 0, 1) / Max(ReduceSum(kept, 0, 1), 1);
}

// As in Keras, only the average over steps heeds a mask.
template <int kAxes, Pooling::Kind kKind>
absl::StatusOr<Value> PoolAll(const v1::GlobalPooling& options, Value x,
                              LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(const Value image, AsImage(x, kAxes));
  const Extent all = {static_cast<int>(image.size(0)),
                      static_cast<int>(image.size(1))};
  Shape shape(options.keepdims() ? kAxes : 0, 1);
  shape.push_back(x.size(-1));
  layer.KeepsActivation();
  if (kAxes == 1 && kKind == Pooling::kAverage && layer.mask())
    return Reshape(MeanOfKeptSteps(x, layer.mask()), shape);
  return Reshape(Pool(image, kKind, {.input = all, .window = all}), shape);
}

const LayerKind kPoolingLayers[] = {
    {v1::Layer::kMaxPooling1D, PoolWindows<1, Pooling::kMax>},
    {v1::Layer::kMaxPooling2D, PoolWindows<2, Pooling::kMax>},
    {v1::Layer::kAveragePooling1D, PoolWindows<1, Pooling::kAverage>},
    {v1::Layer::kAveragePooling2D, PoolWindows<2, Pooling::kAverage>},
    {v1::Layer::kGlobalMaxPooling1D, PoolAll<1, Pooling::kMax>},
    {v1::Layer::kGlobalMaxPooling2D, PoolAll<2, Pooling::kMax>},
    {v1::Layer::kGlobalAveragePooling1D, PoolAll<1, Pooling::kAverage>},
    {v1::Layer::kGlobalAveragePooling2D, PoolAll<2, Pooling::kAverage>}};

}  // namespace
}  // namespace lockstep
