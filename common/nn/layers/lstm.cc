#include "common/nn/layers/lstm.h"

#include "absl/status/status_macros.h"
#include "common/kernels/buffer.h"

namespace lockstep {
namespace {

class Lstm final : public Layer {
 public:
  Lstm(const Shape& input, const RecurrentOptions& options)
      : tape_{.steps = static_cast<int>(input[0]),
              .inputs = static_cast<int>(input[1]),
              .units = options.units,
              .sequences = options.return_sequences} {}

  Shape OutputShape() const override {
    return tape_.sequences ? Shape{tape_.steps, tape_.units}
                           : Shape{tape_.units};
  }

  std::vector<Parameter> Parameters() const override {
    return {{"kernel", {tape_.inputs, GateWidth()}, kGlorotUniform},
            {"recurrent_kernel",
             {tape_.units, GateWidth()},
             {Initializer::kOrthogonal}},
            {"bias", {GateWidth()}, {Initializer::kUnitForgetBias}}};
  }

  void Reserve(Device& device, int64_t rows, bool /*needs_dx*/) override {
    joined_ = {device, rows * tape_.steps * JoinedWidth()};
    gates_ = {device, rows * tape_.steps * GateWidth()};
    cells_ = {device, rows * tape_.steps * tape_.units};
    carry_ = {device, rows * 2 * tape_.units};
    tape_.joined = joined_.data();
    tape_.gates = gates_.data();
    tape_.cells = cells_.data();
  }

  void Forward(const StepContext& step, const float* parameters, const float* x,
               float* y) override {
    tape_.rows = step.rows;
    tape_.weights = parameters;
    step.device.LstmForward({tape_, x, y});
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    step.device.LstmBackward({tape_, pass.dy, carry_.data()});
    // The two kernels and the bias are adjacent, so one call serves all.
    SumOverLanes(
        step, pass,
        {.m = JoinedWidth(),
         .n = GateWidth(),
         .a = Operand::RowMajor(tape_.joined, JoinedWidth()).Transposed(),
         .b = tape_.gates,
         .terms_per_row = tape_.steps});
    if (pass.dx == nullptr) return;
    step.device.MatMul(
        {.m = step.rows * tape_.steps,
         .n = tape_.inputs,
         .k = GateWidth(),
         .a = Operand::RowMajor(tape_.gates, GateWidth()),
         .b = Operand::RowMajor(pass.parameters, GateWidth()).Transposed(),
         .activation_gradient = pass.activation_gradient,
         .out = pass.dx});
  }

 private:
  int64_t GateWidth() const { return int64_t{4} * tape_.units; }
  int64_t JoinedWidth() const { return tape_.inputs + tape_.units; }

  LstmTape tape_;
  Buffer<float> joined_;
  Buffer<float> gates_;
  Buffer<float> cells_;
  Buffer<float> carry_;
};

}  // namespace

LayerOr NewLstm(const Shape& input, const RecurrentOptions& options) {
  ABSL_RETURN_IF_ERROR(CheckSequence(input));
  return std::make_unique<Lstm>(input, options);
}

}  // namespace lockstep
