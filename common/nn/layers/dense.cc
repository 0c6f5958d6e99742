#include "common/nn/layers/dense.h"

namespace lockstep {
namespace {

class Dense final : public Layer {
 public:
  Dense(const Shape& input, const DenseOptions& options)
      : options_(options),
        input_(input),
        inputs_(input.back()),
        vectors_per_row_(ElementCount(input) / inputs_) {}

  Shape OutputShape() const override {
    Shape output = input_;
    output.back() = options_.units;
    return output;
  }

  std::vector<Parameter> Parameters() const override {
    return KernelAndBias({inputs_, options_.units}, options_.use_bias);
  }

  Activation OutputActivation() const override { return options_.activation; }

  bool TakePacked(absl::Span<const PackedSegment> segments) override {
    if (vectors_per_row_ > 1) return false;
    segments_.assign(segments.begin(), segments.end());
    for (const PackedSegment& each : segments)
      packed_width_ += each.packed_width();
    return true;
  }

  void Forward(const StepContext& step, const float* parameters, const float* x,
               float* y) override {
    const float* const bias =
        options_.use_bias ? parameters + inputs_ * options_.units : nullptr;
    if (packed_width_ > 0) {
      return step.device.extra()->PackedMatMul(
          {.rows = step.rows,
           .packed_width = packed_width_,
           .n = options_.units,
           .segments = segments_,
           .x = x,
           .kernel = parameters,
           .bias = bias,
           .activation = options_.activation,
           .out = y});
    }
    step.device.MatMul({.m = step.rows * vectors_per_row_,
                        .n = options_.units,
                        .k = inputs_,
                        .a = Operand::RowMajor(x, inputs_),
                        .b = Operand::RowMajor(parameters, options_.units),
                        .bias = bias,
                        .activation = options_.activation,
                        .out = y});
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    if (packed_width_ > 0) return BackwardPacked(step, pass);
    SumOverLanes(step, pass,
                 {.m = inputs_,
                  .n = options_.units,
                  .a = Operand::RowMajor(pass.x, inputs_).Transposed(),
                  .b = pass.dy,
                  .terms_per_row = vectors_per_row_,
                  .with_bias = options_.use_bias});
    AnnounceGradients(step, pass);
    if (pass.dx == nullptr) return;
    step.device.MatMul(
        {.m = step.rows * vectors_per_row_,
         .n = inputs_,
         .k = options_.units,
         .a = Operand::RowMajor(pass.dy, options_.units),
         .b = Operand::RowMajor(pass.parameters, options_.units).Transposed(),
         .activation_gradient = pass.activation_gradient,
         .out = pass.dx});
  }

 private:
  // Each segment has its own rows of the kernel, and the bias follows the last.
  void BackwardPacked(const StepContext& step, BackwardPass pass) const {
    const int64_t units = options_.units;
    const auto plain = [&](int64_t count, bool with_bias) {
      if (count == 0 && !with_bias) return;
      SumOverLanes(step, pass,
                   {.m = count,
                    .n = units,
                    .a = Operand::RowMajor(pass.x, packed_width_).Transposed(),
                    .b = pass.dy,
                    .with_bias = with_bias});
      pass.x += count;
      pass.gradients += count * units;
    };
    for (const PackedSegment& segment : segments_) {
      plain(segment.plain, options_.use_bias && segment.one_hot == 0);
      if (segment.one_hot == 0) return;
      for (size_t i = 0; i < step.subtrees.size(); ++i) {
        step.device.extra()->LookUpBackward(
            {.lookup = {.entries = segment.one_hot,
                        .width = units,
                        .ids = pass.x},
             .layout = step.layout,
             .subtree = step.subtrees[i],
             .dy = pass.dy,
             .out = pass.gradients + i * pass.gradient_stride,
             .packed_width = packed_width_});
      }
      ++pass.x;
      pass.gradients += segment.one_hot * units;
    }
  }

  const DenseOptions options_;
  const Shape input_;
  const int64_t inputs_;
  const int64_t vectors_per_row_;
  std::vector<PackedSegment> segments_;
  int64_t packed_width_ = 0;
};

}  // namespace

std::unique_ptr<Layer> NewDense(const Shape& input,
                                const DenseOptions& options) {
  return std::make_unique<Dense>(input, options);
}

}  // namespace lockstep
