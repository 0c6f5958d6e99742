#include "common/layers/window.h"

#include <algorithm>

#include "glog/logging.h"

namespace lockstep {
namespace {

// A geometry that still lacks the images' size, the output and the padding.
absl::StatusOr<WindowGeometry> UnplacedWindow(const Window& window) {
  if (window.axes == 1 && (window.size.size() > 1 || window.strides.size() > 1))
    return BadInput("takes one number for each size and stride");
  if (window.axes == 1 && window.dilation.size() > 1)
    return BadInput("takes one number for dilation_rate");
  if (window.padding == v1::PADDING_CAUSAL && !window.may_be_causal)
    return BadInput("only conv1d has causal padding");
  const auto extent = [&](absl::Span<const int32_t> sizes) {
    if (sizes.empty()) return Extent{1, 1};
    return Extent{window.axes == 1 ? 1 : sizes.front(), sizes.back()};
  };
  return WindowGeometry{.window = extent(window.size),
                        .stride = extent(window.strides),
                        .dilation = extent(window.dilation)};
}

// Sets the output and the padding. Returns false if no window fits.
bool SlideOverInput(v1::Padding padding, WindowGeometry& g) {
  for (int Extent::* side : {&Extent::height, &Extent::width}) {
    const int size = g.input.*side;
    const int stride = g.stride.*side;
    const int span = g.span().*side;
    if (padding != v1::PADDING_VALID) {
      g.output.*side = (size - 1) / stride + 1;
      const int both = (g.output.*side - 1) * stride + span - size;
      g.padding.*side =
          padding == v1::PADDING_CAUSAL ? span - 1 : std::max(both, 0) / 2;
    } else if (size >= span) {
      g.output.*side = (size - span) / stride + 1;
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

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
  ABSL_ASSIGN_OR_RETURN(WindowGeometry g, UnplacedWindow(window));
  g.input = {static_cast<int>(image.size(0)), static_cast<int>(image.size(1))};
  if (SlideOverInput(window.padding, g)) return g;
  const bool dilated = g.span() != g.window;
  return BadInput(
      "its %d x %d %swindow does not fit its input of %s; use a smaller "
      "window%s, padding: same, a larger input, or fewer layers that shrink it",
      g.span().height, g.span().width, dilated ? "dilated " : "",
      ShapeText(image.shape()), dilated ? " or dilation_rate" : "");
}

absl::StatusOr<WindowGeometry> PlaceTransposedWindows(Value image,
                                                      const Window& window) {
  ABSL_ASSIGN_OR_RETURN(WindowGeometry g, UnplacedWindow(window));
  int axis = 0;
  for (int Extent::* side : {&Extent::height, &Extent::width}) {
    int64_t size = image.size(axis++) * g.stride.*side;
    if (window.padding == v1::PADDING_VALID)
      size += std::max(g.span().*side - g.stride.*side, 0);
    if (size > kMaxElements) {
      return BadInput(
          "would take its input of %s past the limit of %d values per row; use "
          "smaller strides or a smaller input",
          ShapeText(image.shape()), kMaxElements);
    }
    g.input.*side = static_cast<int>(size);
  }
  CHECK(SlideOverInput(window.padding, g));
  return g;
}

}  // namespace lockstep
