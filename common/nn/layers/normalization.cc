#include "common/nn/layers/normalization.h"

#include <optional>

#include "common/kernels/buffer.h"

namespace lockstep {
namespace {

class NormalizationLayer final : public Layer {
 public:
  // With a momentum it normalises over the batch.
  NormalizationLayer(const Shape& shape, double epsilon,
                     std::optional<float> momentum)
      : shape_(shape),
        momentum_(momentum),
        args_{.vectors_per_row = ElementCount(shape) / shape.back(),
              .width = shape.back(),
              .epsilon = static_cast<float>(epsilon)} {}

  Shape OutputShape() const override { return shape_; }

  std::vector<Parameter> Parameters() const override {
    constexpr Initializer kOnes = {.center = 1};
    std::vector<Parameter> parameters = {{"gamma", {args_.width}, kOnes},
                                         {"beta", {args_.width}}};
    if (momentum_) {
      parameters.push_back({.name = "moving_mean",
                            .shape = {args_.width},
                            .momentum = momentum_});
      parameters.push_back({.name = "moving_variance",
                            .shape = {args_.width},
                            .initializer = kOnes,
                            .momentum = momentum_});
    }
    return parameters;
  }

  bool NeedsExtraKernels() const override { return true; }

  void ReserveLanes(Device& device, int lanes) override {
    lane_sums_ = {device, lanes * SumsPerLane()};
    if (momentum_) statistics_ = {device, lanes * 2 * args_.width};
  }
  void Reserve(Device& device, int64_t rows, bool /*needs_dx*/) override {
    if (!momentum_) statistics_ = {device, rows * args_.vectors_per_row * 2};
  }

  void Forward(const StepContext& step, const float* parameters, const float* x,
               float* y) override {
    if (momentum_) {
      args_.over =
          step.training ? Normalization::kLane : Normalization::kStored;
    }
    args_.rows = step.rows;
    args_.layout = step.layout;
    args_.parameters = parameters;
    args_.x = x;
    args_.statistics = statistics_.data();
    step.device.extra()->Normalize(args_, y);
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    step.device.extra()->NormalizeBackward(
        {args_, pass.dy, pass.activation_gradient, pass.dx, lane_sums_.data()});
    // As a batch with one row in each lane, whose bias row is the lanes' tree.
    StepContext lanes = step;
    lanes.layout = {step.layout.lanes, step.layout.held, 0, step.layout.lanes};
    SumOverLanes(
        lanes, pass,
        {.n = SumsPerLane(), .a = {lane_sums_.data()}, .b = lane_sums_.data()});
  }

 private:
  int64_t SumsPerLane() const { return (momentum_ ? 4 : 2) * args_.width; }

  const Shape shape_;
  const std::optional<float> momentum_;
  Normalization args_;
  Buffer<float> statistics_;
  Buffer<float> lane_sums_;
};

}  // namespace

std::unique_ptr<Layer> NewLayerNormalization(const Shape& input,
                                             double epsilon) {
  return std::make_unique<NormalizationLayer>(input, epsilon, std::nullopt);
}

std::unique_ptr<Layer> NewBatchNormalization(const Shape& input, double epsilon,
                                             double momentum) {
  return std::make_unique<NormalizationLayer>(input, epsilon,
                                              static_cast<float>(momentum));
}

}  // namespace lockstep
