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

template <int kAxes, Pooling::Kind kKind>
absl::StatusOr<Value> PoolAll(const v1::Plain& /*options*/, Value x,
                              LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(const Value image, AsImage(x, kAxes));
  const Extent all = {static_cast<int>(image.size(0)),
                      static_cast<int>(image.size(1))};
  layer.KeepsActivation();
  return Reshape(Pool(image, kKind, {.input = all, .window = all}),
                 {x.size(-1)});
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
