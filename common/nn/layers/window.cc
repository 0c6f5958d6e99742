#include "common/nn/layers/window.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace lockstep {

absl::StatusOr<WindowGeometry> PlaceWindows(const Shape& input,
                                            const WindowOptions& options) {
  if (input.size() != 3) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "needs an input of [height, width, channels], but gets %s; set "
        "data.shape or put a reshape layer before it",
        ShapeText(input)));
  }
  WindowGeometry g = {
      .input = {static_cast<int>(input[0]), static_cast<int>(input[1])},
      .window = options.size,
      .stride = options.strides};
  for (int Extent::* side : {&Extent::height, &Extent::width}) {
    const int size = g.input.*side;
    const int stride = g.stride.*side;
    if (options.same_padding) {
      g.output.*side = (size - 1) / stride + 1;
      g.padding.*side =
          std::max((g.output.*side - 1) * stride + g.window.*side - size, 0) /
          2;
      if (options.causal) g.padding.*side = g.window.*side - 1;
    } else if (size >= g.window.*side) {
      g.output.*side = (size - g.window.*side) / stride + 1;
    } else {
      return absl::InvalidArgumentError(absl::StrFormat(
          "its %d x %d window does not fit its input of %s; use a smaller "
          "window, padding: same, a larger input, or fewer layers that shrink "
          "it",
          g.window.height, g.window.width, ShapeText(input)));
    }
  }
  return g;
}

}  // namespace lockstep
