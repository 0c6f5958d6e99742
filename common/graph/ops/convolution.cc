// Convolution and its transpose. Each is the other's gradient, and both are
// matrix products that read the images in place.
#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/graph/op.h"
#include "common/graph/ops.h"
#include "common/graph/ops/geometry.h"

namespace lockstep::graph {
namespace {

// The channels of a convolution's images and of its result.
struct Depths {
  int channels;
  int filters;
  int groups;

  static Depths Of(int64_t channels, const Shape& kernel) {
    return {static_cast<int>(channels), static_cast<int>(kernel[3]),
            static_cast<int>(channels / kernel[2])};
  }
  int group_channels() const { return channels / groups; }
  int group_filters() const { return filters / groups; }
};

bool KernelFits(Value kernel, Extent window, int64_t channels) {
  return kernel.rank() == 4 && kernel.size(0) == window.height &&
         kernel.size(1) == window.width && channels > 0 &&
         channels % kernel.size(2) == 0 &&
         kernel.size(3) % (channels / kernel.size(2)) == 0;
}

// Views images as a matrix with a row for each place of the window and a column
// for each value under it, among the first `taken` channels. The geometry's
// padding is not used.
Operand Patches(const float* images, const WindowGeometry& g, int channels,
                int taken) {
  const int64_t line = int64_t{g.input.width} * channels;
  Axis values = {.outer_stride = g.dilation.height * line,
                 .inner_size = g.window.width * taken,
                 .inner_stride = 1};
  if (taken < channels || g.dilation.width > 1) {
    values.middle_size = g.window.width;
    values.middle_stride = int64_t{g.dilation.width} * channels;
    values.inner_size = taken;
  }
  return {.data = images,
          .rows = {.outer_stride = g.input.height * line,
                   .middle_size = g.output.height,
                   .middle_stride = g.stride.height * line,
                   .inner_size = g.output.width,
                   .inner_stride = int64_t{g.stride.width} * channels},
          .columns = values};
}

// One group is the plain kernel, which every device has tuned.
template <typename Grouped>
void LaunchGroups(const Call& call, const Grouped& args) {
  call.device.Launch(args.groups == 1 ? Kernel(args.first) : Kernel(args));
}

// If it needs padding, a second output holds the padded images.
Shapes ConvolutionShapes(const Node& node) {
  const Value x = node.inputs[0];
  ABSL_RETURN_IF_ERROR(CheckGeometry(x.shape(), node.attributes));
  const WindowGeometry g = GeometryOf(node);
  std::vector<Shape> shapes = {
      {g.output.height, g.output.width, node.inputs[1].size(-1)}};
  const auto padded = [&](int Extent::* side) -> int64_t {
    return std::max(g.padding.*side + g.input.*side,
                    (g.output.*side - 1) * g.stride.*side + g.span().*side);
  };
  const Shape whole = {padded(&Extent::height), padded(&Extent::width),
                       x.size(2)};
  if (whole != x.shape()) shapes.push_back(whole);
  return ShapesIf(KernelFits(node.inputs[1], g.window, x.size(2)),
                  "a kernel that fits its window and the channels", shapes);
}

Value PaddedImages(const Node& node) {
  return node.outputs.size() > 1 ? node.outputs[1] : node.inputs[0];
}

Launcher LowerConvolution(const Node& node) {
  const WindowGeometry g = GeometryOf(node);
  const WindowGeometry padded =
      GeometryOn(PaddedImages(node).shape(), node.attributes);
  const Depths d = Depths::Of(node.inputs[0].size(2), node.inputs[1].shape());
  return [=](const Call& call) {
    const float* images = call.in[0];
    if (call.out.size() > 1) {
      call.device.Launch(PadArgs{.images = call.rows,
                                 .channels = d.channels,
                                 .input = g.input,
                                 .output = padded.input,
                                 .offset = g.padding,
                                 .x = images,
                                 .y = call.out[1]});
      images = call.out[1];
    }
    const MatMulArgs first = {
        .m = call.rows * g.output.area(),
        .n = d.group_filters(),
        .k = g.window.area() * d.group_channels(),
        .a = Patches(images, padded, d.channels, d.group_channels()),
        .b = Operand::RowMajor(call.in[1], d.filters),
        .bias = call.bias,
        .activation = call.activation,
        .out = call.out[0]};
    LaunchGroups(call, GroupedMatMulArgs{d.groups, d.group_channels(),
                                         d.group_filters(), first});
  };
}

Launcher LowerKernelGradient(const Node& node) {
  const WindowGeometry g = GeometryOf(node);
  const Depths d = Depths::Of(node.inputs[0].size(2), node.outputs[0].shape());
  return [=](const Call& call) {
    const WeightGradientArgs first = {
        .m = g.window.area() * d.group_channels(),
        .n = d.group_filters(),
        .a =
            Patches(call.in[0], g, d.channels, d.group_channels()).Transposed(),
        .b = call.in[1],
        .terms_per_row = g.output.area(),
        .lanes = call.lanes,
        .with_bias = call.with_bias,
        .out = call.out[0]};
    LaunchGroups(
        call, GroupedWeightGradientArgs{d.groups, d.group_channels(), first});
  };
}

// Its inputs are the padded images and dy. The channels of one group follow the
// geometry.
const Op kConvolutionWeightGradient = {
    .name = "convolution_weight_gradient",
    .inputs = {Op::kRows, Op::kRows},
    .integers = kConvolutionIntegers + 1,
    .scope = Scope::kLaneSum,
    .shapes = [](const Node& node) -> Shapes {
      const Extent window = GeometryOf(node).window;
      return std::vector<Shape>{{window.height, window.width,
                                 node.attributes.integers.back(),
                                 node.inputs[1].size(2)}};
    },
    .lower = LowerKernelGradient,
    .fuses_bias_gradient = true};

// The gradient of a convolution's kernel, given that of its result.
Value KernelGradient(const Node& convolution, Value dy) {
  Attributes attributes = convolution.attributes;
  attributes.integers.push_back(convolution.inputs[1].size(2));
  return AllReduce(dy.graph().Add(kConvolutionWeightGradient,
                                  {PaddedImages(convolution), dy}, attributes));
}

// Along an axis with a stride, the pixels `phase`, `phase + stride`, ... meet
// only every stride-th tap. They get their gradient from a convolution with
// those taps and no stride.
struct Phase {
  Phase(const WindowGeometry& g, int Extent::* side, int phase) : geometry(g) {
    const int stride = g.stride.*side;
    first_tap = (phase + g.padding.*side) % stride;
    geometry.input.*side = (g.input.*side + stride - 1) / stride;
    geometry.window.*side = (g.window.*side - first_tap + stride - 1) / stride;
    geometry.stride.*side = 1;
    geometry.padding.*side = (phase + g.padding.*side) / stride;
  }

  int first_tap;
  WindowGeometry geometry;  // Its window is empty if the pixels meet no tap.
};

// Nothing if that gains nothing, or some phase's windows would miss its pixels.
std::vector<Phase> PhasesAlong(const WindowGeometry& g, int Extent::* side) {
  constexpr int kMostPhases = 16;
  const int stride = g.stride.*side;
  if (stride == 1 || stride > kMostPhases || g.dilation.*side > 1) return {};
  std::vector<Phase> phases;
  for (int i = 0; i < stride; ++i) {
    const WindowGeometry& own = phases.emplace_back(g, side, i).geometry;
    if (own.window.*side > 0 &&
        (own.padding.*side >= own.window.*side ||
         own.output.*side > own.input.*side + own.padding.*side))
      return {};
  }
  return phases;
}

// TransposedConvolution(), without its products with the zeros between strides.
Value ImageGradient(Value dy, Value kernel, const WindowGeometry& g,
                    int64_t groups) {
  for (const auto [axis, side] :
       {std::pair(0, &Extent::height), std::pair(1, &Extent::width)}) {
    const std::vector<Phase> phases = PhasesAlong(g, side);
    if (phases.empty()) continue;
    const Extent pixels = phases[0].geometry.input;
    Shape shape = {pixels.height, pixels.width, kernel.size(2) * groups};
    Shape apart = shape;
    apart.insert(apart.begin() + axis + 1, 1);
    std::vector<Value> parts;
    for (const auto& [first_tap, own] : phases) {
      if (own.window.*side == 0) {
        parts.push_back(
            Broadcast(Constant(dy.graph(), 0), {apart, dy.scope()}));
        continue;
      }
      const Value taps =
          Slice(kernel, axis, first_tap, own.window.*side, g.stride.*side);
      parts.push_back(Reshape(ImageGradient(dy, taps, own, groups), apart));
    }
    shape[axis] *= g.stride.*side;
    const Value all = Reshape(Concat(parts, axis + 1), shape);
    return shape[axis] == g.input.*side ? all
                                        : Slice(all, axis, 0, g.input.*side);
  }
  return TransposedConvolution(dy, kernel, g, groups);
}

Value ConvolutionGradient(Backward& b, int input) {
  if (input == 1) return KernelGradient(b.node, b.dy);
  const int64_t groups = b.x(0).size(2) / b.x(1).size(2);
  return ImageGradient(b.dy, b.x(1), GeometryOf(b.node), groups);
}

// A second output holds the input, spread out by the strides.
Shapes TransposedConvolutionShapes(const Node& node) {
  const std::vector<int64_t>& integers = node.attributes.integers;
  const Shape images(integers.begin() + kConvolutionIntegers, integers.end());
  ABSL_RETURN_IF_ERROR(CheckGeometry(images, node.attributes));
  const WindowGeometry g = GeometryOn(images, node.attributes);
  const int64_t filters = node.inputs[1].size(-1);
  return ShapesIf(
      KernelFits(node.inputs[1], g.window, images[2]) &&
          node.inputs[0].shape() ==
              Shape{g.output.height, g.output.width, filters},
      "a pixel for each window, and a kernel that fits it and the channels",
      {images,
       {images[0] + g.span().height - 1, images[1] + g.span().width - 1,
        filters}});
}

// Convolves the spread input with the mirrored kernel.
Launcher LowerTransposedConvolution(const Node& node) {
  const WindowGeometry g = GeometryOf(node);
  const WindowGeometry spread = {
      .input = GeometryOn(node.outputs[1].shape(), node.attributes).input,
      .output = g.input,
      .window = g.window,
      .dilation = g.dilation};
  const Depths d = Depths::Of(node.outputs[0].size(2), node.inputs[1].shape());
  const int64_t tap = int64_t{d.group_channels()} * d.filters;
  return [=](const Call& call) {
    call.device.Launch(
        PadArgs{.images = call.rows,
                .channels = d.filters,
                .input = g.output,
                .output = spread.input,
                .offset = {g.span().height - 1 - g.padding.height,
                           g.span().width - 1 - g.padding.width},
                .spacing = g.stride,
                .x = call.in[0],
                .y = call.out[1]});
    const Operand mirrored = {.data = call.in[1] + (g.window.area() - 1) * tap,
                              .rows = {.outer_stride = -tap,
                                       .inner_size = d.group_filters(),
                                       .inner_stride = 1},
                              .columns = {.outer_stride = d.filters}};
    const MatMulArgs first = {
        .m = call.rows * g.input.area(),
        .n = d.group_channels(),
        .k = g.window.area() * d.group_filters(),
        .a = Patches(call.out[1], spread, d.filters, d.group_filters()),
        .b = mirrored,
        .bias = call.bias,
        .activation = call.activation,
        .activation_gradient = call.activation_gradient,
        .out = call.out[0]};
    LaunchGroups(call, GroupedMatMulArgs{d.groups, d.group_filters(),
                                         d.group_filters(), first});
  };
}

// The kernel's gradient reads the images that the other one pads.
Value TransposedConvolutionGradient(Backward& b, int input) {
  if (!b.shared) b.shared = Convolution(b.dy, b.x(1), GeometryOf(b.node));
  if (input == 0 || !b.y.graph().status().ok()) return b.shared;
  return KernelGradient(b.shared.node(), b.x(0));
}

}  // namespace

const Op kConvolution = {.name = "convolution",
                         .inputs = {Op::kRows, Op::kNoRows},
                         .integers = kConvolutionIntegers,
                         .shapes = ConvolutionShapes,
                         .gradient = ConvolutionGradient,
                         .lower = LowerConvolution,
                         .fuses_activation = true};

const Op kTransposedConvolution = {.name = "transposed_convolution",
                                   .inputs = {Op::kRows, Op::kNoRows},
                                   .integers = kConvolutionIntegers + 3,
                                   .shapes = TransposedConvolutionShapes,
                                   .gradient = TransposedConvolutionGradient,
                                   .lower = LowerTransposedConvolution,
                                   .fuses_activation = true,
                                   .fuses_activation_gradient = true};

Value Convolution(Value x, Value kernel, const WindowGeometry& geometry) {
  return x.graph().Add(kConvolution, {x, kernel}, AttributesOf(geometry));
}

Value TransposedConvolution(Value x, Value kernel,
                            const WindowGeometry& geometry, int64_t groups) {
  Attributes attributes = AttributesOf(geometry);
  attributes.integers.insert(
      attributes.integers.end(),
      {geometry.input.height, geometry.input.width, kernel.size(2) * groups});
  return x.graph().Add(kTransposedConvolution, {x, kernel}, attributes);
}

}  // namespace lockstep::graph
