#include "common/graph/ops/geometry.h"

#include <algorithm>

#include "common/base/messages.h"

namespace lockstep::graph {

Attributes AttributesOf(const WindowGeometry& geometry) {
  Attributes attributes;
  for (const Extent pair : {geometry.window, geometry.stride, geometry.padding,
                            geometry.output, geometry.dilation}) {
    attributes.integers.push_back(pair.height);
    attributes.integers.push_back(pair.width);
  }
  return attributes;
}

WindowGeometry GeometryOn(const Shape& images, const Attributes& attributes) {
  const auto pair = [](const std::vector<int64_t>& sizes, int first) {
    return Extent{static_cast<int>(sizes[first]),
                  static_cast<int>(sizes[first + 1])};
  };
  const std::vector<int64_t>& integers = attributes.integers;
  return {.input = pair(images, 0),
          .output = pair(integers, 6),
          .window = pair(integers, 0),
          .stride = pair(integers, 2),
          .padding = pair(integers, 4),
          .dilation = integers.size() > kPoolIntegers
                          ? pair(integers, kPoolIntegers)
                          : Extent{1, 1}};
}

absl::Status CheckGeometry(const Shape& images, const Attributes& attributes) {
  const std::vector<int64_t>& integers = attributes.integers;
  bool fits = images.size() == 3 && std::ranges::min(integers) >= 0 &&
              std::ranges::max(integers) <= kMaxElements;
  for (int Extent::* side : {&Extent::height, &Extent::width}) {
    if (!fits) break;
    const WindowGeometry g = GeometryOn(images, attributes);
    const int64_t span = int64_t{g.window.*side - 1} * g.dilation.*side + 1;
    const int64_t last_start =
        int64_t{g.output.*side - 1} * g.stride.*side - g.padding.*side;
    fits = g.stride.*side > 0 && g.dilation.*side > 0 && span <= kMaxElements &&
           g.padding.*side < span && last_start < g.input.*side;
  }
  return fits ? absl::OkStatus()
              : BadInput("needs images, and windows that all touch them");
}

WindowGeometry GeometryOf(const Node& node) {
  const Value images =
      node.op == &kTransposedConvolution ? node.outputs[0] : node.inputs[0];
  return GeometryOn(images.shape(), node.attributes);
}

}  // namespace lockstep::graph
