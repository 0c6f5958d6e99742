// The optimizers of torch.optim, with PyTorch's formulas, each as a rule for
// one group of weights.
#pragma once

#include <cstdint>
#include <vector>

#include "common/nn/optimizer.h"

namespace lockstep {

// A factor that changes along straight lines between points.
struct Curve {
  // Steps count from 1. It is 1 without points, and holds after the last.
  double At(int64_t step) const;

  std::vector<int64_t> at;  // They rise from 0.
  std::vector<double> factors;
  int64_t steps_per_unit = 1;  // Of `at`.
};

// proto/job.proto explains these in ParameterGroup.
struct TorchOptions {
  double lr = 0;
  double momentum = 0;
  double smoothing = 0;
  double eps = 0;
  double weight_decay = 0;
  double dampening = 0;
  bool nesterov = false;
  bool amsgrad = false;
  bool centered = false;
  bool maximize = false;
  double lr_decay = 0;
  double initial_accumulator_value = 0;
  double min_lr = 0;
  Curve lr_curve;
  Curve momentum_curve;
};

Optimizer::Group TorchSgd(const TorchOptions& options);
Optimizer::Group TorchAdam(const TorchOptions& options);
Optimizer::Group TorchAdamW(const TorchOptions& options);
// Its tables must be lazy to follow PyTorch's.
Optimizer::Group TorchSparseAdam(const TorchOptions& options);
Optimizer::Group TorchRmsprop(const TorchOptions& options);
Optimizer::Group TorchAdagrad(const TorchOptions& options);
Optimizer::Group TorchAdadelta(const TorchOptions& options);

}  // namespace lockstep
