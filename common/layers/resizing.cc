// Keras's UpSampling, ZeroPadding and Cropping, in one and two dimensions.
#include <array>
#include <string_view>
#include <vector>

#include "common/layers/layer.h"
#include "common/layers/window.h"

namespace lockstep {
namespace {

// Returns InvalidArgument unless x has that many axes, and then the channels.
absl::Status CheckResizable(Value x, int axes) {
  return axes == 1 ? CheckSequence(x) : AsImage(x, axes).status();
}

// Makes `factor` positions of each one on `axis`. With `blends`, each is taken
// at its own centre from the line between two old ones, and the edges go on
// level.
Value Stretch(Value x, int axis, int64_t factor, bool blends) {
  if (factor == 1) return x;
  Shape shape = x.shape();
  const int64_t size = shape[axis];
  const int64_t outer = ElementCount({shape.begin(), shape.begin() + axis});
  const int64_t inner = x.count() / outer / size;
  shape[axis] *= factor;
  x = Reshape(x, {outer, size, 1, inner});
  if (!blends || size == 1) {
    return Reshape(Broadcast(x, {{outer, size, factor, inner}, x.scope()}),
                   shape);
  }

  const Value previous =
      Concat({Slice(x, 1, 0, 1), Slice(x, 1, 0, size - 1)}, 1);
  const Value next =
      Concat({Slice(x, 1, 1, size - 1), Slice(x, 1, size - 1, 1)}, 1);
  // From an old position's centre to those of its new ones: within a half.
  const Value offset = (Reshape(Range(x.graph(), factor), {factor, 1}) + 0.5) /
                           static_cast<double>(factor) -
                       0.5;
  const Value towards_next = Fma(Max(offset, 0), next - x, x);
  return Reshape(Fma(Min(offset, 0), x - previous, towards_next), shape);
}

template <int kAxes>
absl::StatusOr<Value> UpSample(const v1::UpSampling& options, Value x,
                               LayerContext& layer) {
  ABSL_RETURN_IF_ERROR(CheckResizable(x, kAxes));
  if (options.size_size() > kAxes) return BadInput("takes one number for size");
  const bool blends =
      options.interpolation() == v1::UpSampling::INTERPOLATION_BILINEAR;
  if (blends && kAxes == 1)
    return BadInput("only up_sampling2d has bilinear interpolation");
  blends ? layer.KeepsRange() : layer.KeepsActivation();
  for (int axis = kAxes - 1; axis >= 0 && x.graph().status().ok(); --axis) {
    const int64_t factor =
        options.size().empty() ? 2 : options.size(axis % options.size_size());
    x = Stretch(x, axis, factor, blends);
  }
  return x;
}

// For each axis, an amount before it and one after it.
using Margins = std::vector<std::array<int64_t, 2>>;

// Reads one number for all sides, one for each axis, or one for each side.
absl::StatusOr<Margins> MarginsOf(std::string_view key,
                                  absl::Span<const int32_t> numbers, int axes,
                                  int64_t by_default) {
  const int64_t count = std::ssize(numbers);
  if (count > 1 && count != axes && count != 2 * axes) {
    return BadInput("%s has %d numbers; give one, %s", key, count,
                    axes == 1
                        ? "or [before, after]"
                        : "[height, width], or [[top, bottom], [left, right]]");
  }
  Margins margins(axes);
  for (int side = 0; side < 2 * axes; ++side) {
    margins[side / 2][side % 2] =
        count == 0 ? by_default : numbers[side * count / (2 * axes)];
  }
  return margins;
}

template <int kAxes>
absl::StatusOr<Value> PadWithZeros(const v1::ZeroPadding& options, Value x,
                                   LayerContext& /*layer*/) {
  ABSL_RETURN_IF_ERROR(CheckResizable(x, kAxes));
  ABSL_ASSIGN_OR_RETURN(const Margins margins,
                        MarginsOf("padding", options.padding(), kAxes, 1));
  for (int axis = kAxes - 1; axis >= 0; --axis)
    x = Pad(x, axis, margins[axis][0], margins[axis][1]);
  return x;
}

template <int kAxes>
absl::StatusOr<Value> Crop(const v1::Cropping& options, Value x,
                           LayerContext& layer) {
  ABSL_RETURN_IF_ERROR(CheckResizable(x, kAxes));
  ABSL_ASSIGN_OR_RETURN(
      const Margins margins,
      MarginsOf("cropping", options.cropping(), kAxes, kAxes == 1 ? 1 : 0));
  Value y = x;
  for (int axis = 0; axis < kAxes; ++axis) {
    const auto [before, after] = margins[axis];
    const int64_t left = x.size(axis) - before - after;
    if (left < 1) {
      return BadInput(
          "cropping %d and %d from the %d %s of its input %s leaves none; crop "
          "less, or use a larger input",
          before, after, x.size(axis),
          kAxes == 1  ? "steps"
          : axis == 0 ? "rows"
                      : "columns",
          ShapeText(x.shape()));
    }
    if (left < x.size(axis)) y = Slice(y, axis, before, left);
  }
  layer.KeepsActivation();
  return y;
}

const LayerKind kResizingLayers[] = {
    {v1::Layer::kUpSampling1D, UpSample<1>},
    {v1::Layer::kUpSampling2D, UpSample<2>},
    {v1::Layer::kZeroPadding1D, PadWithZeros<1>},
    {v1::Layer::kZeroPadding2D, PadWithZeros<2>},
    {v1::Layer::kCropping1D, Crop<1>},
    {v1::Layer::kCropping2D, Crop<2>}};

}  // namespace
}  // namespace lockstep
