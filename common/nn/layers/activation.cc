#include "common/nn/layers/activation.h"

#include <utility>

namespace lockstep {
namespace {

class ActivationLayer final : public Layer {
 public:
  ActivationLayer(Shape shape, Activation activation)
      : shape_(std::move(shape)), activation_(activation) {}

  Shape OutputShape() const override { return shape_; }
  Activation OutputActivation() const override { return activation_; }

  void Forward(const StepContext& step, const float* /*parameters*/,
               const float* x, float* y) override {
    step.device.Map(step.rows * ElementCount(shape_), x, activation_, {}, y);
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    step.device.Map(step.rows * ElementCount(shape_), pass.dy, {},
                    pass.activation_gradient, pass.dx);
  }

 private:
  const Shape shape_;
  const Activation activation_;
};

class UnfusedActivationLayer final : public Layer {
 public:
  UnfusedActivationLayer(Shape shape, UnfusedActivation activation)
      : shape_(std::move(shape)), activation_(activation) {}

  Shape OutputShape() const override { return shape_; }
  bool NeedsExtraKernels() const override { return true; }

  void Forward(const StepContext& step, const float* /*parameters*/,
               const float* x, float* y) override {
    step.device.extra()->ApplyUnfusedActivation(
        {.activation = activation_,
         .count = step.rows * ElementCount(shape_),
         .x = x,
         .out = y});
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    step.device.extra()->ApplyUnfusedActivation(
        {activation_, step.rows * ElementCount(shape_), pass.x, pass.dy,
         pass.activation_gradient, pass.dx});
  }

 private:
  const Shape shape_;
  const UnfusedActivation activation_;
};

class Softmax final : public Layer {
 public:
  explicit Softmax(const Shape& shape)
      : shape_(shape), vectors_per_row_(ElementCount(shape) / shape.back()) {}

  Shape OutputShape() const override { return shape_; }

  void Forward(const StepContext& step, const float* /*parameters*/,
               const float* x, float* y) override {
    step.device.Softmax(step.rows * vectors_per_row_, shape_.back(), x, y);
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    step.device.SoftmaxBackward(step.rows * vectors_per_row_, shape_.back(),
                                pass.y, pass.dy, pass.activation_gradient,
                                pass.dx);
  }

 private:
  const Shape shape_;
  const int64_t vectors_per_row_;
};

}  // namespace

std::unique_ptr<Layer> NewActivation(const Shape& input,
                                     Activation activation) {
  return std::make_unique<ActivationLayer>(input, activation);
}

std::unique_ptr<Layer> NewUnfusedActivation(const Shape& input,
                                            UnfusedActivation activation) {
  return std::make_unique<UnfusedActivationLayer>(input, activation);
}

std::unique_ptr<Layer> NewSoftmax(const Shape& input) {
  return std::make_unique<Softmax>(input);
}

}  // namespace lockstep
