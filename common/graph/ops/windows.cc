// The ops that slide a window over images: convolution and pooling.
#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/graph/op.h"
#include "common/graph/ops.h"

namespace lockstep::graph {
namespace {

constexpr int kGeometryIntegers = 8;

Attributes AttributesOf(const WindowGeometry& g) {
  return {{g.window.height, g.window.width, g.stride.height, g.stride.width,
           g.padding.height, g.padding.width, g.output.height, g.output.width}};
}

WindowGeometry GeometryOn(Value images, const Attributes& attributes) {
  const auto pair = [&](int first) {
    return Extent{static_cast<int>(attributes.integers[first]),
                  static_cast<int>(attributes.integers[first + 1])};
  };
  return {.input = {static_cast<int>(images.size(0)),
                    static_cast<int>(images.size(1))},
          .output = pair(6),
          .window = pair(0),
          .stride = pair(2),
          .padding = pair(4)};
}

// Every window must have at least one pixel of the image.
absl::Status CheckGeometry(const Node& node) {
  const std::vector<int64_t>& integers = node.attributes.integers;
  bool fits = node.inputs[0].rank() == 3 && std::ranges::min(integers) >= 0 &&
              std::ranges::max(integers) <= kMaxElements;
  for (int axis = 0; fits && axis < 2; ++axis) {
    const int64_t window = integers[axis];
    const int64_t stride = integers[2 + axis];
    const int64_t padding = integers[4 + axis];
    const int64_t last_start = (integers[6 + axis] - 1) * stride - padding;
    fits = stride > 0 && padding < window &&
           last_start < node.inputs[0].size(axis);
  }
  return fits ? absl::OkStatus()
              : BadInput("needs images, and windows that all touch them");
}

// Views images as a matrix with a row for each place of the window and a column
// for each value under it. The geometry's padding is not used.
Operand Patches(const float* images, const WindowGeometry& g, int channels) {
  const int64_t line = int64_t{g.input.width} * channels;
  return {.data = images,
          .rows = {.outer_stride = g.input.height * line,
                   .middle_size = g.output.height,
                   .middle_stride = g.stride.height * line,
                   .inner_size = g.output.width,
                   .inner_stride = int64_t{g.stride.width} * channels},
          .columns = {.outer_stride = line,
                      .inner_size = g.window.width * channels,
                      .inner_stride = 1}};
}

// If it needs padding, a second output holds the padded images.
Shapes ConvolutionShapes(const Node& node) {
  ABSL_RETURN_IF_ERROR(CheckGeometry(node));
  const WindowGeometry g = GeometryOf(node);
  const Value x = node.inputs[0];
  const int64_t filters = node.inputs[1].size(-1);
  std::vector<Shape> shapes = {{g.output.height, g.output.width, filters}};
  const auto padded = [&](int Extent::* side) -> int64_t {
    return std::max(g.padding.*side + g.input.*side,
                    (g.output.*side - 1) * g.stride.*side + g.window.*side);
  };
  const Shape whole = {padded(&Extent::height), padded(&Extent::width),
                       x.size(2)};
  if (whole != x.shape()) shapes.push_back(whole);
  return ShapesIf(
      node.inputs[1].shape() ==
          Shape{g.window.height, g.window.width, x.size(2), filters},
      "a kernel that fits its window and the channels", shapes);
}

Value PaddedImages(const Node& node) {
  return node.outputs.size() > 1 ? node.outputs[1] : node.inputs[0];
}

Launcher LowerConvolution(const Node& node) {
  const WindowGeometry g = GeometryOf(node);
  const WindowGeometry padded = GeometryOn(PaddedImages(node), node.attributes);
  const auto channels = static_cast<int>(node.inputs[0].size(2));
  const int64_t filters = node.outputs[0].size(2);
  return [=](const Call& call) {
    const float* images = call.in[0];
    if (call.out.size() > 1) {
      call.device.Launch(PadArgs{.images = call.rows,
                                 .channels = channels,
                                 .input = g.input,
                                 .output = padded.input,
                                 .offset = g.padding,
                                 .x = images,
                                 .y = call.out[1]});
      images = call.out[1];
    }
    call.device.Launch(MatMulArgs{.m = call.rows * g.output.area(),
                                  .n = filters,
                                  .k = g.window.area() * channels,
                                  .a = Patches(images, padded, channels),
                                  .b = Operand::RowMajor(call.in[1], filters),
                                  .bias = call.bias,
                                  .activation = call.activation,
                                  .out = call.out[0]});
  };
}

// Its inputs are the padded images and dy.
const Op kConvolutionWeightGradient = {
    .name = "convolution_weight_gradient",
    .inputs = {Op::kRows, Op::kRows},
    .integers = kGeometryIntegers,
    .scope = Scope::kLaneSum,
    .shapes = [](const Node& node) -> Shapes {
      const Extent window = GeometryOf(node).window;
      return std::vector<Shape>{{window.height, window.width,
                                 node.inputs[0].size(2),
                                 node.inputs[1].size(2)}};
    },
    .lower = [](const Node& node) -> Launcher {
      return [g = GeometryOf(node),
              channels = static_cast<int>(node.inputs[0].size(2)),
              filters = node.inputs[1].size(2)](const Call& call) {
        call.device.Launch(WeightGradientArgs{
            .m = g.window.area() * channels,
            .n = filters,
            .a = Patches(call.in[0], g, channels).Transposed(),
            .b = call.in[1],
            .terms_per_row = g.output.area(),
            .lanes = call.lanes,
            .with_bias = call.with_bias,
            .out = call.out[0]});
      };
    },
    .fuses_bias_gradient = true};

// dx is dy, spread out by the strides, convolved with the mirrored kernel.
Launcher LowerConvolutionGradient(const Node& node) {
  const WindowGeometry g = GeometryOn(node.outputs[0], node.attributes);
  const WindowGeometry spread = {
      .input = GeometryOn(node.outputs[1], node.attributes).input,
      .output = g.input,
      .window = g.window};
  const int64_t channels = node.outputs[0].size(2);
  const auto filters = static_cast<int>(node.inputs[0].size(2));
  const int64_t tap = channels * filters;
  return [=](const Call& call) {
    call.device.Launch(
        PadArgs{.images = call.rows,
                .channels = filters,
                .input = g.output,
                .output = spread.input,
                .offset = {g.window.height - 1 - g.padding.height,
                           g.window.width - 1 - g.padding.width},
                .spacing = g.stride,
                .x = call.in[0],
                .y = call.out[1]});
    const Operand mirrored = {.data = call.in[1] + (g.window.area() - 1) * tap,
                              .rows = {.outer_stride = -tap,
                                       .inner_size = filters,
                                       .inner_stride = 1},
                              .columns = {.outer_stride = filters}};
    call.device.Launch(
        MatMulArgs{.m = call.rows * g.input.area(),
                   .n = channels,
                   .k = g.window.area() * filters,
                   .a = Patches(call.out[1], spread, filters),
                   .b = mirrored,
                   .activation_gradient = call.activation_gradient,
                   .out = call.out[0]});
  };
}

// Its inputs are dy and the kernel. The images' size follows the geometry.
const Op kConvolutionGradient = {
    .name = "convolution_gradient",
    .inputs = {Op::kRows, Op::kNoRows},
    .integers = kGeometryIntegers + 2,
    .shapes = [](const Node& node) -> Shapes {
      const int64_t height = node.attributes.integers[kGeometryIntegers];
      const int64_t width = node.attributes.integers[kGeometryIntegers + 1];
      const Value kernel = node.inputs[1];
      return std::vector<Shape>{{height, width, kernel.size(2)},
                                {height + kernel.size(0) - 1,
                                 width + kernel.size(1) - 1, kernel.size(3)}};
    },
    .lower = LowerConvolutionGradient,
    .fuses_activation_gradient = true};

Value ConvolutionGradient(Backward& b, int input) {
  Graph& graph = b.y.graph();
  Attributes attributes = b.node.attributes;
  if (input == 1) {
    return AllReduce(graph.Add(kConvolutionWeightGradient,
                               {PaddedImages(b.node), b.dy}, attributes));
  }
  attributes.integers.push_back(b.x(0).size(0));
  attributes.integers.push_back(b.x(0).size(1));
  return graph.Add(kConvolutionGradient, {b.dy, b.x(1)}, attributes);
}

Shapes PoolShapes(const Node& node) {
  ABSL_RETURN_IF_ERROR(CheckGeometry(node));
  const Extent output = GeometryOf(node).output;
  return std::vector<Shape>{
      {output.height, output.width, node.inputs[0].size(2)}};
}

// For one image.
Pooling PoolingOf(const Node& pool) {
  return {pool.op == &kMaxPool ? Pooling::kMax : Pooling::kAverage, 1,
          static_cast<int>(pool.inputs[0].size(2)), GeometryOf(pool)};
}

Launcher LowerPoolGradient(const Node& node) {
  const Node& pool = node.inputs[1].node();
  return [one = PoolingOf(pool)](const Call& call) {
    Pooling pooling = one;
    pooling.images = call.rows;
    call.device.Launch(PoolBackwardArgs{pooling, call.in[0], call.in[1],
                                        call.in[2], call.activation_gradient,
                                        call.out[0]});
  };
}

const Op kPoolGradient = {
    .name = "pool_gradient",
    .inputs = {Op::kRows, Op::kRows, Op::kRows},  // x, y, dy
    .shapes = SameShape,
    .lower = LowerPoolGradient,
    .fuses_activation_gradient = true};

Value PoolGradient(Backward& b, int /*input*/) {
  return b.y.graph().Add(kPoolGradient, {b.x(0), b.y, b.dy});
}

Launcher LowerPool(const Node& node) {
  return [one = PoolingOf(node)](const Call& call) {
    Pooling pooling = one;
    pooling.images = call.rows;
    call.device.Launch(PoolArgs{pooling, call.in[0], call.out[0]});
  };
}

constexpr Op PoolOp(std::string_view name) {
  return {.name = name,
          .inputs = {Op::kRows},
          .integers = kGeometryIntegers,
          .shapes = PoolShapes,
          .gradient = PoolGradient,
          .lower = LowerPool};
}

}  // namespace

const Op kConvolution = {.name = "convolution",
                         .inputs = {Op::kRows, Op::kNoRows},
                         .integers = kGeometryIntegers,
                         .shapes = ConvolutionShapes,
                         .gradient = ConvolutionGradient,
                         .lower = LowerConvolution,
                         .fuses_activation = true};

const Op kMaxPool = PoolOp("max_pool");
const Op kAveragePool = PoolOp("average_pool");

WindowGeometry GeometryOf(const Node& node) {
  return GeometryOn(node.inputs[0], node.attributes);
}

Value Convolution(Value x, Value kernel, const WindowGeometry& geometry) {
  return x.graph().Add(kConvolution, {x, kernel}, AttributesOf(geometry));
}

Value Pool(Value x, Pooling::Kind kind, const WindowGeometry& geometry) {
  return x.graph().Add(kind == Pooling::kMax ? kMaxPool : kAveragePool, {x},
                       AttributesOf(geometry));
}

}  // namespace lockstep::graph
