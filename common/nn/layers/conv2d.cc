#include "common/nn/layers/conv2d.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/kernels/buffer.h"

namespace lockstep {
namespace {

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

class Conv2d final : public Layer {
 public:
  Conv2d(const WindowGeometry& g, int channels, const Conv2dOptions& options)
      : options_(options), geometry_(g), channels_(channels), padded_(g) {
    padded_.input = {
        std::max(g.input.height,
                 (g.output.height - 1) * g.stride.height + g.window.height),
        std::max(g.input.width,
                 (g.output.width - 1) * g.stride.width + g.window.width)};
    spread_ = {.input = {g.input.height + g.window.height - 1,
                         g.input.width + g.window.width - 1},
               .output = g.input,
               .window = g.window};
  }

  Shape OutputShape() const override {
    return {geometry_.output.height, geometry_.output.width, options_.filters};
  }

  std::vector<Parameter> Parameters() const override {
    return KernelAndBias({geometry_.window.height, geometry_.window.width,
                          channels_, options_.filters},
                         options_.use_bias);
  }

  Activation OutputActivation() const override { return options_.activation; }

  void Reserve(Device& device, int64_t rows, bool needs_dx) override {
    if (NeedsPadding())
      padded_x_ = {device, rows * padded_.input.area() * channels_};
    if (needs_dx)
      spread_dy_ = {device, rows * spread_.input.area() * options_.filters};
  }

  void Forward(const StepContext& step, const float* parameters, const float* x,
               float* y) override {
    if (NeedsPadding()) {
      step.device.Pad({.images = step.rows,
                       .channels = channels_,
                       .input = geometry_.input,
                       .output = padded_.input,
                       .offset = geometry_.padding,
                       .x = x,
                       .y = padded_x_.data()});
    }
    step.device.MatMul(
        {.m = step.rows * geometry_.output.area(),
         .n = options_.filters,
         .k = PatchSize(),
         .a = InputPatches(x),
         .b = Operand::RowMajor(parameters, options_.filters),
         .bias = options_.use_bias ? parameters + PatchSize() * options_.filters
                                   : nullptr,
         .activation = options_.activation,
         .out = y});
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    SumOverLanes(step, pass,
                 {.m = PatchSize(),
                  .n = options_.filters,
                  .a = InputPatches(pass.x).Transposed(),
                  .b = pass.dy,
                  .terms_per_row = geometry_.output.area(),
                  .with_bias = options_.use_bias});
    if (pass.dx == nullptr) return;

    // dx is dy, spread out by the strides, convolved with the mirrored kernel.
    const Extent window = geometry_.window;
    step.device.Pad({.images = step.rows,
                     .channels = options_.filters,
                     .input = geometry_.output,
                     .output = spread_.input,
                     .offset = {window.height - 1 - geometry_.padding.height,
                                window.width - 1 - geometry_.padding.width},
                     .spacing = geometry_.stride,
                     .x = pass.dy,
                     .y = spread_dy_.data()});
    const int64_t tap = int64_t{channels_} * options_.filters;
    const Operand mirrored = {
        .data = pass.parameters + (window.area() - 1) * tap,
        .rows = {.outer_stride = -tap,
                 .inner_size = options_.filters,
                 .inner_stride = 1},
        .columns = {.outer_stride = options_.filters}};
    step.device.MatMul(
        {.m = step.rows * geometry_.input.area(),
         .n = channels_,
         .k = window.area() * options_.filters,
         .a = Patches(spread_dy_.data(), spread_, options_.filters),
         .b = mirrored,
         .activation_gradient = pass.activation_gradient,
         .out = pass.dx});
  }

 private:
  bool NeedsPadding() const { return padded_.input != geometry_.input; }
  int64_t PatchSize() const { return geometry_.window.area() * channels_; }
  Operand InputPatches(const float* x) const {
    return Patches(NeedsPadding() ? padded_x_.data() : x, padded_, channels_);
  }

  const Conv2dOptions options_;
  const WindowGeometry geometry_;
  const int channels_;
  WindowGeometry padded_;  // Over the input with its padding filled in.
  WindowGeometry spread_;  // Over spread_dy_.
  Buffer<float> padded_x_;
  Buffer<float> spread_dy_;
};

}  // namespace

LayerOr NewConv2d(const Shape& input, const Conv2dOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const WindowGeometry geometry,
                        PlaceWindows(input, options.window));
  return std::make_unique<Conv2d>(geometry, input.back(), options);
}

}  // namespace lockstep
