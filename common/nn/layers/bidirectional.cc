#include "common/nn/layers/bidirectional.h"

#include <utility>

#include "common/kernels/buffer.h"

namespace lockstep {
namespace {

// Reads `width` values of each of the rows' steps, which lie `stride` apart.
CopyArgs Steps(const float* from, int64_t rows, int64_t steps, int64_t width,
               int64_t stride, bool reversed) {
  return {.rows = rows * steps,
          .width = width,
          .from = from + (reversed ? (steps - 1) * stride : 0),
          .from_rows = {.outer_stride = steps * stride,
                        .inner_size = static_cast<int>(steps),
                        .inner_stride = reversed ? -stride : stride},
          .out_stride = width};
}

class Bidirectional final : public Layer {
 public:
  Bidirectional(const Shape& input, std::unique_ptr<Layer> forward,
                std::unique_ptr<Layer> backward)
      : steps_(input[0]),
        inputs_(input[1]),
        units_(forward->OutputShape().back()),
        output_steps_(ElementCount(forward->OutputShape()) / units_),
        directions_{std::move(forward), std::move(backward)} {
    for (const Parameter& parameter : directions_[0]->Parameters())
      weights_each_ += ElementCount(parameter.shape);
  }

  Shape OutputShape() const override {
    Shape output = directions_[0]->OutputShape();
    output.back() *= 2;
    return output;
  }

  std::vector<Parameter> Parameters() const override {
    std::vector<Parameter> both;
    for (const char* direction : {"forward/", "backward/"}) {
      for (Parameter& parameter : directions_[0]->Parameters()) {
        parameter.name.insert(0, direction);
        both.push_back(std::move(parameter));
      }
    }
    return both;
  }

  bool NeedsExtraKernels() const override { return true; }

  void Reserve(Device& device, int64_t rows, bool needs_dx) override {
    reversed_x_ = {device, rows * steps_ * inputs_};
    half_ = {device, rows * output_steps_ * units_};
    for (int i = 0; i < 2; ++i) {
      directions_[i]->Reserve(device, rows, needs_dx);
      if (needs_dx) dx_[i] = {device, rows * steps_ * inputs_};
    }
  }

  void Forward(const StepContext& step, const float* parameters, const float* x,
               float* y) override {
    CopyArgs reverse =
        Steps(x, step.rows, steps_, inputs_, inputs_, /*reversed=*/true);
    reverse.out = reversed_x_.data();
    step.device.extra()->Copy(reverse);
    for (int i = 0; i < 2; ++i) {
      directions_[i]->Forward(step, parameters + i * weights_each_,
                              i == 0 ? x : reversed_x_.data(), half_.data());
      CopyArgs join =
          Steps(half_.data(), step.rows, output_steps_, units_, units_, i == 1);
      join.out = y + i * units_;
      join.out_stride = 2 * units_;
      step.device.extra()->Copy(join);
    }
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    for (int i = 0; i < 2; ++i) {
      CopyArgs split = Steps(pass.dy + i * units_, step.rows, output_steps_,
                             units_, 2 * units_, i == 1);
      split.out = half_.data();
      step.device.extra()->Copy(split);
      BackwardPass own = pass.From(i * weights_each_);
      if (i == 1) own.x = reversed_x_.data();
      own.y = nullptr;
      own.dy = half_.data();
      own.activation_gradient = {};
      own.dx = dx_[i].data();
      directions_[i]->Backward(step, own);
    }
    if (pass.dx == nullptr) return;
    CopyArgs sum = Steps(dx_[1].data(), step.rows, steps_, inputs_, inputs_,
                         /*reversed=*/true);
    sum.add = dx_[0].data();
    sum.activation_gradient = pass.activation_gradient;
    sum.out = pass.dx;
    step.device.extra()->Copy(sum);
  }

 private:
  const int64_t steps_;
  const int64_t inputs_;
  const int64_t units_;
  const int64_t output_steps_;
  const std::unique_ptr<Layer> directions_[2];
  int64_t weights_each_ = 0;
  Buffer<float> reversed_x_;
  Buffer<float> half_;  // One direction's y or dy, in its own order.
  Buffer<float> dx_[2];
};

}  // namespace

std::unique_ptr<Layer> NewBidirectional(const Shape& input,
                                        std::unique_ptr<Layer> forward,
                                        std::unique_ptr<Layer> backward) {
  return std::make_unique<Bidirectional>(input, std::move(forward),
                                         std::move(backward));
}

}  // namespace lockstep
