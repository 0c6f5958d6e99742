#include "common/nn/optimizer.h"

#include <cmath>

namespace lockstep {

double Power(double base, int64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) result *= base;
  }
  return result;
}

Optimizer Optimizer::Sgd(double learning_rate, double momentum, bool nesterov) {
  const auto with_momentum =
      nesterov ? UpdateRule::kNesterov : UpdateRule::kMomentum;
  return {momentum == 0 ? UpdateRule::kSgd : with_momentum, learning_rate,
          momentum, 0, 0};
}

Optimizer Optimizer::Adam(double learning_rate, double beta_1, double beta_2,
                          double epsilon) {
  return {UpdateRule::kAdam, learning_rate, beta_1, beta_2, epsilon};
}

Optimizer Optimizer::Adadelta(double learning_rate, double rho,
                              double epsilon) {
  return {UpdateRule::kAdadelta, learning_rate, rho, rho, epsilon};
}

Optimizer Optimizer::Rmsprop(double learning_rate, double rho, double momentum,
                             double epsilon) {
  return {UpdateRule::kRmsprop, learning_rate, momentum, rho, epsilon};
}

UpdateRule Optimizer::RuleFor(int64_t step, double factor) const {
  double rate = learning_rate_ * factor;
  if (kind_ == UpdateRule::kAdam) {
    rate *= std::sqrt(1 - Power(second_decay_, step)) /
            (1 - Power(first_decay_, step));
  }
  return {.kind = kind_,
          .rate = static_cast<float>(rate),
          .momentum = static_cast<float>(first_decay_),
          .first_share = static_cast<float>(1 - first_decay_),
          .second_share = static_cast<float>(1 - second_decay_),
          .epsilon = static_cast<float>(epsilon_)};
}

}  // namespace lockstep
