#pragma once

#include <cstdint>

#include "common/kernels/arguments.h"

namespace lockstep {

// An optimizer's settings, with Keras's names and meanings.
class Optimizer {
 public:
  static Optimizer Sgd(double learning_rate, double momentum = 0,
                       bool nesterov = false);
  static Optimizer Adam(double learning_rate, double beta_1 = 0.9,
                        double beta_2 = 0.999, double epsilon = 1e-7);
  static Optimizer Adadelta(double learning_rate, double rho = 0.95,
                            double epsilon = 1e-7);

  // Steps count from 1.
  UpdateRule RuleFor(int64_t step) const;

 private:
  Optimizer(UpdateRule::Kind kind, double learning_rate, double first_decay,
            double second_decay, double epsilon)
      : kind_(kind),
        learning_rate_(learning_rate),
        first_decay_(first_decay),
        second_decay_(second_decay),
        epsilon_(epsilon) {}

  UpdateRule::Kind kind_;
  double learning_rate_;
  double first_decay_;
  double second_decay_;
  double epsilon_;
};

}  // namespace lockstep
