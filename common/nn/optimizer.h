// The optimizers: SGD, Adam, Adadelta and RMSprop, with Keras's names and
// formulas. Each is a function that adds the nodes of one weight's step.
#pragma once

#include <cstdint>
#include <functional>

#include "absl/types/span.h"
#include "common/graph/graph.h"

namespace lockstep {

// Like std::pow, but its last bit does not depend on the C library or the CPU.
double Power(double base, int64_t exponent);

// Each is off at zero. regularization.h applies them.
struct DecayAndClipping {
  double weight_decay = 0;
  double clipnorm = 0;
  double clipvalue = 0;
  double global_clipnorm = 0;
};

struct Optimizer {
  // What a step has to work with, for one tensor.
  struct Step {
    graph::Value weight;
    graph::Value gradient;
    graph::Value descent;  // Minus the step's Rate().
    // The optimizer's state, which starts at zero. The rule replaces them.
    absl::Span<graph::Value> slots;
  };

  static Optimizer Sgd(double learning_rate, double momentum = 0,
                       bool nesterov = false);
  static Optimizer Adam(double learning_rate, double beta_1 = 0.9,
                        double beta_2 = 0.999, double epsilon = 1e-7);
  static Optimizer Adadelta(double learning_rate, double rho = 0.95,
                            double epsilon = 1e-7);
  static Optimizer Rmsprop(double learning_rate, double rho = 0.9,
                           double momentum = 0, double epsilon = 1e-7);

  // Steps count from 1. A schedule's `factor` scales the learning rate.
  double Rate(int64_t step, double factor) const {
    return learning_rate * factor * (correction ? correction(step) : 1);
  }

  double learning_rate = 0;
  // How many numbers it keeps for each weight. Checkpoints store them in order.
  int slots = 0;
  std::function<graph::Value(const Step&)> rule;   // Returns the new weight.
  std::function<double(int64_t step)> correction;  // Of the rate. Optional.
  DecayAndClipping decay_and_clipping;
};

}  // namespace lockstep
