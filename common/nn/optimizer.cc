#include "common/nn/optimizer.h"

#include <algorithm>
#include <cmath>

#include "common/graph/ops.h"

namespace lockstep {

using graph::Value;

Value Blend(Value& average, Value x, double decay) {
  return average = FlushTiny(Fma(x - average, 1 - decay, average));
}

double Power(double base, int64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) result *= base;
  }
  return result;
}

std::vector<float> Optimizer::Rates(int64_t step, double factor) const {
  const double rate = learning_rate * factor;
  const WeightAverage options = average.value_or(WeightAverage());
  const int64_t every = options.overwrite_frequency;
  std::vector<float> rates = {
      static_cast<float>(-rate * (correction ? correction(step) : 1)),
      static_cast<float>(decay_and_clipping.weight_decay * rate),
      static_cast<float>(step == 1 ? 0 : options.momentum),
      every > 0 && step % every == 0 ? 1.0F : 0.0F};
  for (const Group& group : groups) {
    const auto own = group.rates(step, group.learning_rate(step, factor));
    rates.insert(rates.end(), own.begin(), own.end());
  }
  return rates;
}

double Optimizer::LearningRate(int64_t step, double factor) const {
  return groups.empty() ? learning_rate * factor
                        : groups[0].learning_rate(step, factor);
}

bool Optimizer::RestsAtZero(const Parameter& parameter) const {
  return (groups.empty() ? rests_at_zero
                         : groups[parameter.group].rests_at_zero) &&
         !Decays(parameter) && !average;
}

bool Optimizer::Decays(const Parameter& parameter) const {
  if (!groups.empty()) return groups[parameter.group].decays;
  return decay_and_clipping.weight_decay > 0 &&
         std::ranges::none_of(
             decay_and_clipping.spared,
             [&](const std::string& name) { return parameter.HasName(name); });
}

Value Optimizer::AddStep(const Parameter& parameter,
                         absl::Span<const Value> rates, Value weight,
                         Value gradient, absl::Span<Value> slots) const {
  const absl::Span<const Value> own = rates.subspan(FirstRate(parameter));
  const auto rate = [&](Rate which) {
    const float factor = parameter.learning_rate_factor;
    return factor == 1 ? own[which] : own[which] * factor;
  };
  if (Decays(parameter)) weight = weight - weight * rate(kDecay);
  weight = (groups.empty() ? rule : groups[parameter.group].rule)(
      {weight, gradient, rate(kDescent), slots, own});
  if (!average) return weight;
  Value& mean = slots[average_slot()];
  mean = FlushTiny(Fma(rates[kMomentum], mean - weight, weight));
  return average->overwrite_frequency > 0
             ? Select(rates[kOverwrites], mean, weight)
             : weight;
}

void Optimizer::KeepAverage(const WeightAverage& options) {
  average = options;
  ++slots;
}

Optimizer Optimizer::OfGroups(std::vector<Group> groups) {
  return {.learning_rate = groups[0].learning_rate(1, 1),
          .slots = std::ranges::max(groups, {}, &Group::slots).slots,
          .groups = std::move(groups)};
}

Optimizer Optimizer::Sgd(double learning_rate, double momentum, bool nesterov) {
  const auto rule = [=](const Step& s) {
    if (momentum == 0) return Fma(s.descent, s.gradient, s.weight);
    const Value push = s.descent * s.gradient;
    Value& velocity = s.slots[0];
    velocity = FlushTiny(Fma(momentum, velocity, push));
    return s.weight + (nesterov ? Fma(momentum, velocity, push) : velocity);
  };
  return {learning_rate, momentum == 0 ? 0 : 1, rule, nullptr,
          /*rests_at_zero=*/momentum == 0};
}

Optimizer Optimizer::Adam(double learning_rate, double beta_1, double beta_2,
                          double epsilon) {
  const auto rule = [=](const Step& s) {
    const Value mean = Blend(s.slots[0], s.gradient, beta_1);
    const Value square = Blend(s.slots[1], s.gradient * s.gradient, beta_2);
    return Fma(s.descent, mean / (Sqrt(square) + epsilon), s.weight);
  };
  const auto correction = [=](int64_t step) {
    return std::sqrt(1 - Power(beta_2, step)) / (1 - Power(beta_1, step));
  };
  return {learning_rate, 2, rule, correction};
}

Optimizer Optimizer::Adadelta(double learning_rate, double rho,
                              double epsilon) {
  const auto rule = [=](const Step& s) {
    const Value square = Blend(s.slots[0], s.gradient * s.gradient, rho);
    const Value move =
        Sqrt(s.slots[1] + epsilon) * s.gradient / Sqrt(square + epsilon);
    Blend(s.slots[1], move * move, rho);
    return Fma(s.descent, move, s.weight);
  };
  return {learning_rate, 2, rule};
}

Optimizer Optimizer::Rmsprop(double learning_rate, double rho, double momentum,
                             double epsilon) {
  const auto rule = [=](const Step& s) {
    const Value square = Blend(s.slots[0], s.gradient * s.gradient, rho);
    const Value push = s.descent * s.gradient / Sqrt(square + epsilon);
    Value& velocity = s.slots[1];
    velocity = FlushTiny(Fma(momentum, velocity, push));
    return s.weight + velocity;
  };
  return {learning_rate, 2, rule};
}

// The slot starts at zero, so the initial value is added where it is read.
Optimizer Optimizer::Adagrad(double learning_rate,
                             double initial_accumulator_value, double epsilon) {
  const auto rule = [=](const Step& s) {
    Value& squares = s.slots[0];
    squares = FlushTiny(Fma(s.gradient, s.gradient, squares));
    const Value root = Sqrt(squares + (initial_accumulator_value + epsilon));
    return Fma(s.descent, s.gradient / root, s.weight);
  };
  return {learning_rate, 1, rule, nullptr, /*rests_at_zero=*/true};
}

}  // namespace lockstep
