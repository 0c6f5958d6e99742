#include "common/nn/layers/pooling2d.h"

#include "absl/status/status_macros.h"

namespace lockstep {
namespace {

class Pooling2d final : public Layer {
 public:
  explicit Pooling2d(const Pooling& pooling) : pooling_(pooling) {}

  Shape OutputShape() const override {
    const Extent output = pooling_.geometry.output;
    return {output.height, output.width, pooling_.channels};
  }

  void Forward(const StepContext& step, const float* /*parameters*/,
               const float* x, float* y) override {
    pooling_.images = step.rows;
    step.device.Pool(pooling_, x, y);
  }

  void Backward(const StepContext& step, const BackwardPass& pass) override {
    step.device.PoolBackward(
        {pooling_, pass.x, pass.y, pass.dy, pass.activation_gradient, pass.dx});
  }

 private:
  Pooling pooling_;
};

}  // namespace

LayerOr NewPooling2d(const Shape& input, Pooling::Kind kind,
                     const WindowOptions& window) {
  ABSL_ASSIGN_OR_RETURN(const WindowGeometry geometry,
                        PlaceWindows(input, window));
  return std::make_unique<Pooling2d>(
      Pooling{.kind = kind,
              .channels = static_cast<int>(input.back()),
              .geometry = geometry});
}

}  // namespace lockstep
