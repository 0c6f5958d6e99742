// The interface that every layer in layers/ implements and that Network calls.
// Each layer writes its own forward and backward pass, as calls to a Device.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/base/shape.h"
#include "common/kernels/device.h"
#include "common/nn/parameter.h"

namespace lockstep {

// Called during the backward pass, once the kernels for the gradients of all
// weights from `first_weight` on have been called. Sending those gradients can
// then overlap with the rest of the pass.
using GradientListener = std::function<void(int64_t first_weight)>;

// What a layer may know about the step it is part of.
struct StepContext {
  Device& device;
  int64_t rows = 0;
  bool training = false;

  // The rest is set only in training.
  LaneLayout layout;
  absl::Span<const LaneRange> subtrees;  // They cover layout.held.
  // One random key for each row, so that a redone step drops the same units.
  const uint64_t* row_keys = nullptr;
  const GradientListener* listener = nullptr;
};

// The buffers of one layer's backward pass, with one example in each row.
struct BackwardPass {
  const float* parameters = nullptr;
  const float* x = nullptr;
  const float* y = nullptr;
  // The gradient at the input of the layer's OutputActivation().
  const float* dy = nullptr;
  // The previous layer's activation. Passing dx through it in the kernel that
  // writes dx saves a trip over memory.
  ActivationGradient activation_gradient;
  float* dx = nullptr;  // Null when no earlier layer has parameters.
  // One copy of the parameters' gradients for each subtree, this far apart.
  float* gradients = nullptr;
  int64_t gradient_stride = 0;
  int64_t first_weight = 0;  // In the whole network.

  // The same pass for the parameters from `offset` on.
  BackwardPass From(int64_t offset) const {
    BackwardPass rest = *this;
    rest.parameters += offset;
    rest.gradients += offset;
    return rest;
  }
};

// A differentiable function of a batch. The caller owns the buffers that it
// passes, all in device memory. A layer computes only through the device's
// kernels and never allocates during a step.
class Layer {
 public:
  virtual ~Layer() = default;

  virtual Shape OutputShape() const = 0;

  // Their values lie one after the other in Forward's `parameters`.
  virtual std::vector<Parameter> Parameters() const { return {}; }

  // The last thing that Forward applies. The next layer's Backward carries the
  // gradient back through it.
  virtual Activation OutputActivation() const { return {}; }

  virtual bool NeedsExtraKernels() const { return false; }

  // Asks the layer to take x as packed rows with these segments from now on,
  // and returns whether it will. The results are the same, but it gives no dx.
  virtual bool TakePacked(absl::Span<const PackedSegment> /*segments*/) {
    return false;
  }

  // Allocates scratch memory for up to `rows` rows. `needs_dx` says whether
  // Backward will be asked for dx.
  virtual void Reserve(Device& /*device*/, int64_t /*rows*/,
                       bool /*needs_dx*/) {}

  // Allocates the further scratch memory for training on `lanes` lanes.
  virtual void ReserveLanes(Device& /*device*/, int /*lanes*/) {}

  virtual void Forward(const StepContext& step, const float* parameters,
                       const float* x, float* y) = 0;

  // Must follow the Forward of the same step, once.
  virtual void Backward(const StepContext& step, const BackwardPass& pass) = 0;
};

// A layer, or why it does not fit its input.
using LayerOr = absl::StatusOr<std::unique_ptr<Layer>>;

// The parameters of a kernel whose last dimension is the outputs, and of their
// bias if there is one.
inline std::vector<Parameter> KernelAndBias(const Shape& kernel,
                                            bool use_bias) {
  std::vector<Parameter> parameters = {{"kernel", kernel, kGlorotUniform}};
  if (use_bias) parameters.push_back({"bias", {kernel.back()}});
  return parameters;
}

// A layer may call this before it computes dx, so that sending can start.
inline void AnnounceGradients(const StepContext& step,
                              const BackwardPass& pass) {
  if (step.listener != nullptr) (*step.listener)(pass.first_weight);
}

// Computes a WeightGradient for each subtree of lanes, into pass.gradients.
inline void SumOverLanes(const StepContext& step, const BackwardPass& pass,
                         WeightGradientArgs args) {
  args.layout = step.layout;
  for (size_t i = 0; i < step.subtrees.size(); ++i) {
    args.subtree = step.subtrees[i];
    args.out = pass.gradients + i * pass.gradient_stride;
    step.device.WeightGradient(args);
  }
}

}  // namespace lockstep
