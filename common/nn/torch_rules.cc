#include "common/nn/torch_rules.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "common/graph/ops.h"

namespace lockstep {
namespace {

using graph::Value;
using GroupRates = std::array<float, Optimizer::kRateCount>;

// A group's rates after kDescent and kDecay.
enum : int {
  kBeta = Optimizer::kDecay + 1,  // The momentum or, under Adam, 1 less that.
  // The share of a gradient that SGD's momentum takes in, or Adam's epsilon.
  kOwnRate
};

GroupRates Rounded(double descent, double decay = 0, double beta = 0,
                   double own = 0) {
  return {static_cast<float>(descent), static_cast<float>(decay),
          static_cast<float>(beta), static_cast<float>(own)};
}

// What all rules share. `rule` gets the gradient with any weight decay in it.
Optimizer::Group GroupOf(const TorchOptions& options, int slots,
                         std::function<Value(const Optimizer::Step&)> rule) {
  return {.slots = slots,
          .rule =
              [maximize = options.maximize, decay = options.weight_decay,
               rule = std::move(rule)](Optimizer::Step s) {
                if (maximize) s.gradient = -s.gradient;
                if (decay > 0) s.gradient = Fma(decay, s.weight, s.gradient);
                return rule(s);
              },
          .learning_rate =
              [options](int64_t step, double factor) {
                return std::max(options.lr * options.lr_curve.At(step) * factor,
                                options.min_lr);
              },
          .rates =
              [options](int64_t step, double rate) {
                return Rounded(
                    -rate, 0,
                    options.momentum * options.momentum_curve.At(step));
              }};
}

// The correction of the mean square moves into the rate and into epsilon, so a
// step has the nodes of Keras's Adam. SparseAdam leaves epsilon as it is.
Optimizer::Group AdamOf(const TorchOptions& options, double decoupled_decay,
                        bool corrects_epsilon) {
  const auto rule = [smoothing = options.smoothing,
                     amsgrad = options.amsgrad](const Optimizer::Step& s) {
    Value& mean = s.slots[0];
    mean = FlushTiny(Fma(s.gradient - mean, s.rates[kBeta], mean));
    Value square = Blend(s.slots[1], s.gradient * s.gradient, smoothing);
    if (amsgrad) square = s.slots[2] = Max(s.slots[2], square);
    return Fma(s.descent, mean / (Sqrt(square) + s.rates[kOwnRate]), s.weight);
  };
  Optimizer::Group group = GroupOf(options, options.amsgrad ? 3 : 2, rule);
  group.rates = [=](int64_t step, double rate) {
    const double beta = options.momentum * options.momentum_curve.At(step);
    const double root = std::sqrt(1 - Power(options.smoothing, step));
    return Rounded(-rate * root / (1 - Power(beta, step)),
                   rate * decoupled_decay, 1 - beta,
                   options.eps * (corrects_epsilon ? root : 1));
  };
  group.decays = decoupled_decay > 0;
  return group;
}

}  // namespace

double Curve::At(int64_t step) const {
  if (at.empty()) return 1;
  const int64_t x = (step - 1) / steps_per_unit;
  const size_t next = std::ranges::upper_bound(at, x) - at.begin();
  if (next == at.size()) return factors.back();
  const double share = static_cast<double>(x - at[next - 1]) /
                       static_cast<double>(at[next] - at[next - 1]);
  return factors[next - 1] + share * (factors[next] - factors[next - 1]);
}

Optimizer::Group TorchSgd(const TorchOptions& options) {
  const auto rule = [moves = options.momentum > 0,
                     damps = options.dampening != 0,
                     nesterov = options.nesterov](const Optimizer::Step& s) {
    if (!moves) return Fma(s.descent, s.gradient, s.weight);
    const Value push = damps ? s.gradient * s.rates[kOwnRate] : s.gradient;
    Value& velocity = s.slots[0];
    velocity = FlushTiny(Fma(s.rates[kBeta], velocity, push));
    return Fma(s.descent,
               nesterov ? Fma(s.rates[kBeta], velocity, s.gradient) : velocity,
               s.weight);
  };
  Optimizer::Group group = GroupOf(options, options.momentum > 0 ? 1 : 0, rule);
  group.rates = [options](int64_t step, double rate) {
    // The first gradient is not damped.
    return Rounded(-rate, 0, options.momentum * options.momentum_curve.At(step),
                   step == 1 ? 1 : 1 - options.dampening);
  };
  group.rests_at_zero = options.momentum == 0 && options.weight_decay == 0;
  return group;
}

Optimizer::Group TorchAdam(const TorchOptions& options) {
  return AdamOf(options, 0, /*corrects_epsilon=*/true);
}

Optimizer::Group TorchAdamW(const TorchOptions& options) {
  TorchOptions decoupled = options;
  decoupled.weight_decay = 0;
  return AdamOf(decoupled, options.weight_decay, /*corrects_epsilon=*/true);
}

Optimizer::Group TorchSparseAdam(const TorchOptions& options) {
  return AdamOf(options, 0, /*corrects_epsilon=*/false);
}

Optimizer::Group TorchRmsprop(const TorchOptions& options) {
  const bool moves = options.momentum > 0;
  const auto rule = [moves, smoothing = options.smoothing, eps = options.eps,
                     centered = options.centered](const Optimizer::Step& s) {
    Value square = Blend(s.slots[0], s.gradient * s.gradient, smoothing);
    if (centered) {
      const Value mean = Blend(s.slots[1], s.gradient, smoothing);
      square = Max(square - mean * mean, 0);
    }
    Value push = s.gradient / (Sqrt(square) + eps);
    if (moves) {
      Value& velocity = s.slots[centered ? 2 : 1];
      push = velocity = FlushTiny(Fma(s.rates[kBeta], velocity, push));
    }
    return Fma(s.descent, push, s.weight);
  };
  return GroupOf(options, 1 + options.centered + moves, rule);
}

// The slot starts at zero, so the initial value is added where it is read.
Optimizer::Group TorchAdagrad(const TorchOptions& options) {
  const auto rule = [first = options.initial_accumulator_value,
                     eps = options.eps](const Optimizer::Step& s) {
    Value& squares = s.slots[0];
    squares = FlushTiny(Fma(s.gradient, s.gradient, squares));
    const Value root = Sqrt(first > 0 ? squares + first : squares);
    return Fma(s.descent, s.gradient / (root + eps), s.weight);
  };
  Optimizer::Group group = GroupOf(options, 1, rule);
  group.rates = [decay = options.lr_decay](int64_t step, double rate) {
    return Rounded(-rate / (1 + static_cast<double>(step - 1) * decay));
  };
  group.rests_at_zero = options.weight_decay == 0;
  return group;
}

Optimizer::Group TorchAdadelta(const TorchOptions& options) {
  return GroupOf(
      options, 2,
      Optimizer::Adadelta(options.lr, options.smoothing, options.eps).rule);
}

}  // namespace lockstep
