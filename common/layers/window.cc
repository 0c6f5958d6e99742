#include "common/layers/window.h"

#include <algorithm>

namespace lockstep {

absl::StatusOr<Value> AsImage(Value x, int axes) {
  if (axes == 1) {
    ABSL_RETURN_IF_ERROR(CheckSequence(x));
    return Reshape(x, {1, x.size(0), x.size(1)});
  }
  if (x.rank() == 3) return x;
  return BadInput(
      "needs an input of [height, width, channels], but gets %s; set "
      "data.shape or put a reshape layer before it",
      ShapeText(x.shape()));
}

Value FromImage(Value image, int axes) {
  return axes == 1 ? Reshape(image, {image.size(1), image.size(2)}) : image;
}

absl::StatusOr<WindowGeometry> PlaceWindows(Value image, const Window& window) {
  if (window.axes == 1 && (window.size.size() > 1 || window.strides.size() > 1))
    return BadInput("takes one number for each size and stride");
  if (window.padding == v1::PADDING_CAUSAL && !window.may_be_causal)
    return BadInput("only conv1d has causal padding");
  const auto extent = [&](absl::Span<const int32_t> sizes) {
    return Extent{window.axes == 1 ? 1 : sizes.front(), sizes.back()};
  };
  WindowGeometry g = {.input = {static_cast<int>(image.size(0)),
                                static_cast<int>(image.size(1))},
                      .window = extent(window.size),
                      .stride = extent(window.strides)};
  for (int Extent::* side : {&Extent::height, &Extent::width}) {
    const int size = g.input.*side;
    const int stride = g.stride.*side;
    if (window.padding != v1::PADDING_VALID) {
      g.output.*side = (size - 1) / stride + 1;
      const int both = (g.output.*side - 1) * stride + g.window.*side - size;
      g.padding.*side = window.padding == v1::PADDING_CAUSAL
                            ? g.window.*side - 1
                            : std::max(both, 0) / 2;
    } else if (size >= g.window.*side) {
      g.output.*side = (size - g.window.*side) / stride + 1;
    } else {
      return BadInput(
          "its %d x %d window does not fit its input of %s; use a smaller "
          "window, padding: same, a larger input, or fewer layers that shrink "
          "it",
          g.window.height, g.window.width, ShapeText(image.shape()));
    }
  }
  return g;
}

}  // namespace lockstep
