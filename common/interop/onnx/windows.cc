// Convolution and pooling. ONNX has the channels first, so each is put between
// two transpositions. Runtimes remove those that cancel.
#include <algorithm>

#include "common/interop/onnx/translation.h"

namespace lockstep::client {
namespace {

// `inputs` start with the images.
OnnxValue SlideWindows(const Operands& at, const std::string& type,
                       std::vector<OnnxValue> inputs) {
  const WindowGeometry g = GeometryOf(at.node);
  OnnxValue& x = inputs[0];
  Shape pads = {g.padding.height, g.padding.width};
  int64_t axis = 1;
  for (int Extent::* side : {&Extent::height, &Extent::width}) {
    const int64_t end = int64_t{g.output.*side - 1} * g.stride.*side +
                        g.window.*side - g.padding.*side;
    // ONNX places as many windows as there is room for.
    if (end + g.stride.*side <= g.input.*side)
      x = at.onnx.Slice(x, axis, 0, end);
    pads.push_back(std::max<int64_t>(end - g.input.*side, 0));
    ++axis;
  }
  x = at.onnx.Transpose(x, {0, 3, 1, 2});
  const OnnxValue y =
      at.onnx.Op(type, inputs,
                 {{"kernel_shape", Shape{g.window.height, g.window.width}},
                  {"strides", Shape{g.stride.height, g.stride.width}},
                  {"pads", pads}});
  return at.onnx.Transpose(y, {0, 2, 3, 1});
}

}  // namespace

OnnxValue WriteConvolution(const Operands& at) {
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
  std::vector<OnnxValue> inputs = {
      at.Input(0),
      at.values.Arranged(kernel, "filters",
                         {filters, channels, kernel.size(0), kernel.size(1)},
                         turn)};
  if (at.inputs.size() > 2) inputs.push_back(at.Input(2));
  return SlideWindows(at, "Conv", inputs);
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
