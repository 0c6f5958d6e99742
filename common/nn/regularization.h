// Regularizers, gradient clipping and weight decay: what happens between the
// sum of a batch's gradient and the optimizer's step. It runs on the host, in
// plain loops whose order is fixed.
#pragma once

#include "absl/types/span.h"
#include "common/nn/optimizer.h"
#include "common/nn/parameter.h"

namespace lockstep {

// False if RegularizeAndClip() would change nothing, so that a GPU can skip the
// copies to the host.
bool NeedsRegularizeAndClip(absl::Span<const Parameter> parameters,
                            const Optimizer& optimizer);

// What the L1 and L2 regularizers add to the loss.
double RegularizationLoss(absl::Span<const Parameter> parameters,
                          absl::Span<const float> weights);

// In Keras's order: adds the regularizers' gradients, clips, and decays the
// weights at the step's learning `rate`. It also updates batch normalization's
// moving averages and zeroes their gradients, so that the optimizer leaves them
// alone.
void RegularizeAndClip(absl::Span<const Parameter> parameters,
                       const Optimizer& optimizer, double rate,
                       absl::Span<float> weights, absl::Span<float> gradients);

}  // namespace lockstep
