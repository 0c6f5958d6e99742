#include "common/nn/layers/dropout.h"

#include "common/kernels/scalar_math.h"

namespace lockstep {
namespace {

class Dropout final : public Layer {
 public:
  Dropout(const Shape& shape, double rate, int index)
      : shape_(shape),
        mask_{.width = ElementCount(shape),
              .salt = scalar::Scramble(index),
              .threshold = static_cast<uint32_t>(rate * 0x1p32),
              .scale = static_cast<float>(1 / (1 - rate))} {}

  Shape OutputShape() const override { return shape_; }

  void Forward(const StepContext& step, const float* /*parameters*/,
               const float* x, float* y) override {
    if (step.training) {
      Drop(step, x, {}, y);
    } else {
      step.device.Map(step.rows * mask_.width, x, {}, {}, y);
    }
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    Drop(step, pass.dy, pass.activation_gradient, pass.dx);
  }

 private:
  void Drop(const StepContext& step, const float* from,
            ActivationGradient activation_gradient, float* to) const {
    DropoutArgs args = mask_;
    args.rows = step.rows;
    args.row_keys = step.row_keys;
    args.x = from;
    args.activation_gradient = activation_gradient;
    args.y = to;
    step.device.Dropout(args);
  }

  const Shape shape_;
  const DropoutArgs mask_;
};

}  // namespace

std::unique_ptr<Layer> NewDropout(const Shape& input, double rate, int index) {
  return std::make_unique<Dropout>(input, rate, index);
}

}  // namespace lockstep
