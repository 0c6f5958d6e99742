// The optimizers: SGD, Adam, Adadelta, RMSprop and Adagrad, with Keras's names
// and formulas. Each is a function that adds the nodes of one weight's step.
// torch_rules.h has PyTorch's.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "common/graph/graph.h"
#include "common/nn/parameter.h"

namespace lockstep {

// Like std::pow, but its last bit does not depend on the C library or the CPU.
double Power(double base, int64_t exponent);

// Moves a running average towards x, and returns it.
graph::Value Blend(graph::Value& average, graph::Value x, double decay);

// Each is off at zero, and at most one kind of clipping is on.
struct DecayAndClipping {
  bool clips_norms() const { return clipnorm > 0 || global_clipnorm > 0; }

  double weight_decay = 0;
  double clipnorm = 0;
  double clipvalue = 0;
  double global_clipnorm = 0;
  double norm_epsilon = 0;  // Added to the global norm before it is clipped.
  std::vector<std::string> spared;  // From the decay. See Parameter::HasName().
};

// An exponential moving average of the weights, which a run validates and
// delivers in their place.
struct WeightAverage {
  double momentum = 0.99;
  // If above 0, the weights become the average after every so many steps.
  int64_t overwrite_frequency = 0;
};

struct Optimizer {
  // What a step has to work with, for one tensor.
  struct Step {
    graph::Value weight;
    graph::Value gradient;
    graph::Value descent;  // See Rate.
    // The optimizer's state, which starts at zero. The rule replaces them.
    absl::Span<graph::Value> slots;
    absl::Span<const graph::Value> rates;  // Those of its group.
  };

  static Optimizer Sgd(double learning_rate, double momentum = 0,
                       bool nesterov = false);
  static Optimizer Adam(double learning_rate, double beta_1 = 0.9,
                        double beta_2 = 0.999, double epsilon = 1e-7);
  static Optimizer Adadelta(double learning_rate, double rho = 0.95,
                            double epsilon = 1e-7);
  static Optimizer Rmsprop(double learning_rate, double rho = 0.9,
                           double momentum = 0, double epsilon = 1e-7);

  static Optimizer Adagrad(double learning_rate,
                           double initial_accumulator_value = 0.1,
                           double epsilon = 1e-7);

  // The numbers that change from step to step.
  enum Rate {
    kDescent,     // Minus the learning rate, with its correction.
    kDecay,       // The share of a weight that decays.
    kMomentum,    // The average's, which is 0 in the first step.
    kOverwrites,  // 1 if the average replaces the weights, and else 0.
    kRateCount
  };

  // Weights with a rule and rates of their own. The first two rates are
  // kDescent and kDecay, and the rule gives the others their meaning.
  struct Group {
    int slots = 0;
    std::function<graph::Value(const Step&)> rule;
    std::function<double(int64_t step, double factor)> learning_rate;
    std::function<std::array<float, kRateCount>(int64_t step,
                                                double learning_rate)>
        rates;
    bool decays = false;
    bool rests_at_zero = false;
  };
  // Parameter::group says which one takes a weight's step.
  static Optimizer OfGroups(std::vector<Group> groups);

  // Its own, and then those of each group. Steps count from 1. A schedule's
  // `factor` scales the learning rate.
  std::vector<float> Rates(int64_t step, double factor) const;
  int rate_count() const {
    return kRateCount * (1 + static_cast<int>(groups.size()));
  }
  // Where those of the weight start.
  int FirstRate(const Parameter& parameter) const {
    return groups.empty() ? 0 : kRateCount * (1 + parameter.group);
  }
  // With groups, it is the first one's.
  double LearningRate(int64_t step, double factor) const;

  // Adds the nodes of a whole step for some values of a tensor, with its decay
  // and its average. Returns the new weight, and replaces `slots`.
  graph::Value AddStep(const Parameter& parameter,
                       absl::Span<const graph::Value> rates,
                       graph::Value weight, graph::Value gradient,
                       absl::Span<graph::Value> slots) const;
  bool Decays(const Parameter& parameter) const;
  // Whether a step changes nothing where the weight's gradient is 0.
  bool RestsAtZero(const Parameter& parameter) const;

  // Adds the average, as the last slot.
  void KeepAverage(const WeightAverage& options);
  int average_slot() const { return slots - 1; }
  // That part of all the slots' values, or nothing if they have no average.
  absl::Span<const float> AverageIn(absl::Span<const float> values) const {
    if (!average) return {};
    const size_t weights = values.size() / slots;
    return values.subspan(average_slot() * weights, weights);
  }

  double learning_rate = 0;
  // How many numbers it keeps for each weight. Checkpoints store them in order.
  int slots = 0;
  std::function<graph::Value(const Step&)> rule;   // Returns the new weight.
  std::function<double(int64_t step)> correction;  // Of the rate. Optional.
  // Whether the rule changes nothing where the gradient is 0.
  bool rests_at_zero = false;
  std::vector<Group> groups;  // If there are any, they replace those three.
  DecayAndClipping decay_and_clipping;
  std::optional<WeightAverage> average;
};

}  // namespace lockstep
