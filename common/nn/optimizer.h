// The optimizers: SGD, Adam, Adadelta and RMSprop. Their arithmetic is
// UpdateWeight in common/kernels/formulas-inl.h.
#pragma once

#include <cstdint>

#include "common/kernels/arguments.h"

namespace lockstep {

// Like std::pow, but its last bit does not depend on the C library or the CPU.
double Power(double base, int64_t exponent);

// An optimizer's settings, with Keras's names and meanings.
class Optimizer {
 public:
  // Weight decay and gradient clipping. Each is off at zero. regularization.h
  // applies them.
  struct DecayAndClipping {
    double weight_decay = 0;
    double clipnorm = 0;
    double clipvalue = 0;
    double global_clipnorm = 0;

    bool operator==(const DecayAndClipping&) const = default;
  };

  static Optimizer Sgd(double learning_rate, double momentum = 0,
                       bool nesterov = false);
  static Optimizer Adam(double learning_rate, double beta_1 = 0.9,
                        double beta_2 = 0.999, double epsilon = 1e-7);
  static Optimizer Adadelta(double learning_rate, double rho = 0.95,
                            double epsilon = 1e-7);

  static Optimizer Rmsprop(double learning_rate, double rho = 0.9,
                           double momentum = 0, double epsilon = 1e-7);

  double learning_rate() const { return learning_rate_; }
  // Steps count from 1. A schedule's `factor` scales the learning rate.
  UpdateRule RuleFor(int64_t step, double factor = 1) const;

  DecayAndClipping decay_and_clipping;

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
