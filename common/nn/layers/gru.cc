#include "common/nn/layers/gru.h"

#include "absl/status/status_macros.h"
#include "common/kernels/buffer.h"

namespace lockstep {
namespace {

class Gru final : public Layer {
 public:
  Gru(const Shape& input, const RecurrentOptions& options)
      : inputs_(input[1]),
        gate_width_(int64_t{3} * options.units),
        tape_{.steps = static_cast<int>(input[0]),
              .units = options.units,
              .sequences = options.return_sequences} {}

  Shape OutputShape() const override {
    return tape_.sequences ? Shape{tape_.steps, tape_.units}
                           : Shape{tape_.units};
  }

  std::vector<Parameter> Parameters() const override {
    return {{"kernel", {inputs_, gate_width_}, kGlorotUniform},
            {"recurrent_kernel",
             {tape_.units, gate_width_},
             {Initializer::kOrthogonal}},
            {"bias", {2, gate_width_}}};
  }

  bool NeedsExtraKernels() const override { return true; }

  void Reserve(Device& device, int64_t rows, bool /*needs_dx*/) override {
    gates_ = {device, rows * tape_.steps * gate_width_};
    recurrent_ = {device, rows * tape_.steps * gate_width_};
    previous_ = {device, rows * tape_.steps * tape_.units};
    carry_ = {device, rows * 2 * tape_.units};
    tape_.gates = gates_.data();
    tape_.recurrent = recurrent_.data();
    tape_.previous = previous_.data();
  }

  void Forward(const StepContext& step, const float* parameters, const float* x,
               float* y) override {
    tape_.rows = step.rows;
    tape_.recurrent_kernel = parameters + inputs_ * gate_width_;
    tape_.recurrent_bias = parameters + BiasOffset() + gate_width_;
    step.device.MatMul({.m = step.rows * tape_.steps,
                        .n = gate_width_,
                        .k = inputs_,
                        .a = Operand::RowMajor(x, inputs_),
                        .b = Operand::RowMajor(parameters, gate_width_),
                        .bias = parameters + BiasOffset(),
                        .out = tape_.gates});
    step.device.extra()->GruForward(tape_, y);
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    step.device.extra()->GruBackward(tape_, pass.dy, carry_.data());
    // A WeightGradient with m = 0 is the bias's gradient alone.
    const auto sum = [&](int64_t offset, const float* x, int64_t width,
                         const float* dy) {
      SumOverLanes(step, pass.From(offset),
                   {.m = width,
                    .n = gate_width_,
                    .a = Operand::RowMajor(x, width).Transposed(),
                    .b = dy,
                    .terms_per_row = tape_.steps,
                    .with_bias = width == 0});
    };
    sum(0, pass.x, inputs_, tape_.gates);
    sum(inputs_ * gate_width_, tape_.previous, tape_.units, tape_.recurrent);
    sum(BiasOffset(), pass.x, 0, tape_.gates);
    sum(BiasOffset() + gate_width_, pass.x, 0, tape_.recurrent);
    if (pass.dx == nullptr) return;
    step.device.MatMul(
        {.m = step.rows * tape_.steps,
         .n = inputs_,
         .k = gate_width_,
         .a = Operand::RowMajor(tape_.gates, gate_width_),
         .b = Operand::RowMajor(pass.parameters, gate_width_).Transposed(),
         .activation_gradient = pass.activation_gradient,
         .out = pass.dx});
  }

 private:
  int64_t BiasOffset() const { return (inputs_ + tape_.units) * gate_width_; }

  const int64_t inputs_;
  const int64_t gate_width_;
  GruTape tape_;
  Buffer<float> gates_;
  Buffer<float> recurrent_;
  Buffer<float> previous_;
  Buffer<float> carry_;
};

}  // namespace

LayerOr NewGru(const Shape& input, const RecurrentOptions& options) {
  ABSL_RETURN_IF_ERROR(CheckSequence(input));
  return std::make_unique<Gru>(input, options);
}

}  // namespace lockstep
