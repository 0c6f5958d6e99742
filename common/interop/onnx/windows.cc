// Convolution and pooling. ONNX has the channels first, so each is put between
// two transpositions. Runtimes remove those that cancel.
#include <algorithm>
#include <utility>

#include "common/interop/onnx/translation.h"

namespace lockstep::client {
namespace {

// How far the last window reaches, from the images' first pixel.
int64_t EndOfWindows(const WindowGeometry& g, int Extent::* side) {
  return int64_t{g.output.*side - 1} * g.stride.*side + g.span().*side -
         g.padding.*side;
}

// Applies an operator that has the channels first. `inputs` start with images.
OnnxValue ApplyToImages(const Operands& at, const std::string& type,
                        std::vector<OnnxValue> inputs,
                        OnnxGraph::Attributes attributes) {
  const WindowGeometry g = GeometryOf(at.node);
  attributes["kernel_shape"] = Shape{g.window.height, g.window.width};
  attributes["strides"] = Shape{g.stride.height, g.stride.width};
  if (g.dilation != Extent{1, 1})
    attributes["dilations"] = Shape{g.dilation.height, g.dilation.width};
  inputs[0] = at.onnx.Transpose(inputs[0], {0, 3, 1, 2});
  return at.onnx.Transpose(at.onnx.Op(type, inputs, attributes), {0, 2, 3, 1});
}

OnnxValue SlideWindows(const Operands& at, const std::string& type,
                       std::vector<OnnxValue> inputs,
                       OnnxGraph::Attributes attributes = {}) {
  const WindowGeometry g = GeometryOf(at.node);
  Shape pads = {g.padding.height, g.padding.width};
  int64_t axis = 1;
  for (int Extent::* side : {&Extent::height, &Extent::width}) {
    const int64_t end = EndOfWindows(g, side);
    // ONNX places as many windows as there is room for.
    if (end + g.stride.*side <= g.input.*side)
      inputs[0] = at.onnx.Slice(inputs[0], axis, 0, end);
    pads.push_back(std::max<int64_t>(end - g.input.*side, 0));
    ++axis;
  }
  attributes["pads"] = pads;
  return ApplyToImages(at, type, std::move(inputs), std::move(attributes));
}

// The kernel as [filters, channels, height, width], which is how ONNX has that
// of a convolution and of its transpose.
OnnxValue FiltersFirst(const Operands& at) {
  const graph::Value kernel = at.inputs[1];
  const int64_t area = kernel.size(0) * kernel.size(1);
  const int64_t channels = kernel.size(2);
  const int64_t filters = kernel.size(3);
  const auto turn = [&](absl::Span<const float> elements) {
    std::vector<float> turned;
    turned.reserve(elements.size());
    for (int64_t filter = 0; filter < filters; ++filter) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (int64_t i = 0; i < area; ++i) {
          turned.push_back(
              elements[(i * channels + channel) * filters + filter]);
        }
      }
    }
    return turned;
  };
  return at.values.Arranged(kernel, "filters",
                            {filters, channels, kernel.size(0), kernel.size(1)},
                            turn);
}

}  // namespace

OnnxValue WriteConvolution(const Operands& at) {
  std::vector<OnnxValue> inputs = {at.Input(0), FiltersFirst(at)};
  if (at.inputs.size() > 2) inputs.push_back(at.Input(2));
  return SlideWindows(at, "Conv", inputs,
                      {{"group", at.inputs[0].size(2) / at.inputs[1].size(2)}});
}

OnnxValue WriteTransposedConvolution(const Operands& at) {
  const WindowGeometry g = GeometryOf(at.node);
  Shape pads = {g.padding.height, g.padding.width};
  Shape beyond;  // The pixels behind the last window.
  bool fits = true;
  for (int Extent::* side : {&Extent::height, &Extent::width}) {
    const int64_t end = EndOfWindows(g, side);
    pads.push_back(std::max<int64_t>(end - g.input.*side, 0));
    beyond.push_back(std::max<int64_t>(g.input.*side - end, 0));
    fits = fits && beyond.back() < g.stride.*side;
  }
  std::vector<OnnxValue> inputs = {at.Input(0), FiltersFirst(at)};
  OnnxGraph::Attributes attributes = {
      {"group", at.result().size(2) / at.inputs[1].size(2)}, {"pads", pads}};
  const bool biased = at.inputs.size() > 2;
  // ONNX's own output padding must stay below the stride.
  if (fits) {
    if (biased) inputs.push_back(at.Input(2));
    attributes["output_padding"] = beyond;
    return ApplyToImages(at, "ConvTranspose", inputs, attributes);
  }
  const OnnxValue y = at.onnx.Op(
      "Pad", {ApplyToImages(at, "ConvTranspose", inputs, attributes),
              at.onnx.Integers({0, 0, 0, 0, 0, beyond[0], beyond[1], 0})});
  return biased ? at.onnx.Op("Add", {y, at.Input(2)}) : y;
}

OnnxValue WritePool(const Operands& at) {
  const bool max = at.node.op == &graph::kMaxPool;
  const WindowGeometry g = GeometryOf(at.node);
  if (g.window == g.input && g.output == Extent{1, 1} &&
      g.padding == Extent{0, 0}) {
    return at.onnx.Op(max ? "ReduceMax" : "ReduceMean", {at.Input(0)},
                      {{"axes", Shape{1, 2}}});
  }
  return SlideWindows(at, max ? "MaxPool" : "AveragePool", {at.Input(0)});
}

}  // namespace lockstep::client
