// What happens to the whole gradient between its sum and the optimizer's step.
// It runs on the host, in plain loops whose order is fixed.
#pragma once

#include "absl/types/span.h"
#include "common/nn/optimizer.h"
#include "common/nn/parameter.h"

namespace lockstep {

bool NeedsAdjusting(absl::Span<const Parameter> parameters,
                    const Optimizer& optimizer);

// What the L1 and L2 penalties add to the loss.
double Penalty(absl::Span<const Parameter> parameters,
               absl::Span<const float> weights);

// In Keras's order: adds the penalties' gradients, clips, and decays the
// weights at the step's learning `rate`. It also moves the moving averages, and
// leaves them no gradient, so that the optimizer leaves them alone.
void Adjust(absl::Span<const Parameter> parameters, const Optimizer& optimizer,
            double rate, absl::Span<float> weights,
            absl::Span<float> gradients);

}  // namespace lockstep
