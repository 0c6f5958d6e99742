#include "common/nn/dense.h"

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

  void Forward(const StepContext& step, const float* parameters, const float* x,
               float* y) override {
    step.device.Product({.m = step.rows * vectors_per_row_,
                         .n = options_.units,
                         .k = inputs_,
                         .a = Operand::RowMajor(x, inputs_),
                         .b = Operand::RowMajor(parameters, options_.units),
                         .bias = options_.use_bias
                                     ? parameters + inputs_ * options_.units
                                     : nullptr,
                         .activation = options_.activation,
                         .out = y});
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    SumOverLanes(step, pass,
                 {.m = inputs_,
                  .n = options_.units,
                  .a = Operand::RowMajor(pass.x, inputs_).Transposed(),
                  .b = pass.dy,
                  .terms_per_row = vectors_per_row_,
                  .with_bias = options_.use_bias});
    AnnounceGradients(step, pass);
    if (pass.dx == nullptr) return;
    step.device.Product(
        {.m = step.rows * vectors_per_row_,
         .n = inputs_,
         .k = options_.units,
         .a = Operand::RowMajor(pass.dy, options_.units),
         .b = Operand::RowMajor(pass.parameters, options_.units).Transposed(),
         .gate = pass.gate,
         .out = pass.dx});
  }

 private:
  const DenseOptions options_;
  const Shape input_;
  const int64_t inputs_;
  const int64_t vectors_per_row_;
};

}  // namespace

std::unique_ptr<Layer> NewDense(const Shape& input,
                                const DenseOptions& options) {
  return std::make_unique<Dense>(input, options);
}

}  // namespace lockstep
