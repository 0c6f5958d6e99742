#include "common/nn/regularization.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace lockstep {
namespace {

template <typename T>
absl::Span<T> Part(absl::Span<T> all, const Parameter& parameter) {
  return all.subspan(parameter.offset, ElementCount(parameter.shape));
}

// Its accumulators take the values in turn, so that it can run on vectors.
template <typename Term>
double Sum(absl::Span<const float> values, const Term& term) {
  std::array<double, 8> sums = {};
  size_t first = 0;
  for (; first + sums.size() <= values.size(); first += sums.size()) {
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += term(values[first + i]);
  }
  for (size_t i = 0; first + i < values.size(); ++i)
    sums[i] += term(values[first + i]);
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

double SumOfSquares(absl::Span<const float> values) {
  return Sum(values, [](double value) { return value * value; });
}

void ClipNorm(double most, absl::Span<float> gradients) {
  const double norm = std::sqrt(SumOfSquares(gradients));
  if (norm <= most) return;
  const auto scale = static_cast<float>(most / norm);
  for (float& gradient : gradients) gradient *= scale;
}

bool HasRegularizer(const Parameter& parameter) {
  return parameter.l1 > 0 || parameter.l2 > 0;
}

}  // namespace

bool NeedsRegularizeAndClip(absl::Span<const Parameter> parameters,
                            const Optimizer& optimizer) {
  return optimizer.decay_and_clipping != Optimizer::DecayAndClipping() ||
         std::ranges::any_of(parameters, [](const Parameter& parameter) {
           return HasRegularizer(parameter) || parameter.momentum;
         });
}

double RegularizationLoss(absl::Span<const Parameter> parameters,
                          absl::Span<const float> weights) {
  double penalty = 0;
  for (const Parameter& parameter : parameters) {
    if (parameter.l1 > 0) {
      penalty += parameter.l1 * Sum(Part(weights, parameter), [](double value) {
                   return std::abs(value);
                 });
    }
    if (parameter.l2 > 0)
      penalty += parameter.l2 * SumOfSquares(Part(weights, parameter));
  }
  return penalty;
}

void RegularizeAndClip(absl::Span<const Parameter> parameters,
                       const Optimizer& optimizer, double rate,
                       absl::Span<float> weights, absl::Span<float> gradients) {
  const Optimizer::DecayAndClipping& options = optimizer.decay_and_clipping;
  const auto bound = static_cast<float>(options.clipvalue);
  const auto decay = static_cast<float>(options.weight_decay * rate);
  for (const Parameter& parameter : parameters) {
    const absl::Span<float> w = Part(weights, parameter);
    const absl::Span<float> g = Part(gradients, parameter);
    if (const std::optional<float> momentum = parameter.momentum) {
      for (size_t i = 0; i < w.size(); ++i)
        w[i] = w[i] * *momentum + g[i] * (1 - *momentum);
      std::ranges::fill(g, 0.0F);
      continue;
    }
    const float l1 = parameter.l1;
    const float l2 = parameter.l2;
    for (size_t i = 0; HasRegularizer(parameter) && i < w.size(); ++i)
      g[i] += (w[i] > 0 ? l1 : w[i] < 0 ? -l1 : 0) + 2 * l2 * w[i];
    if (options.clipnorm > 0) ClipNorm(options.clipnorm, g);
    for (size_t i = 0; bound > 0 && i < g.size(); ++i)
      g[i] = std::clamp(g[i], -bound, bound);
    for (size_t i = 0; decay > 0 && i < w.size(); ++i) w[i] -= w[i] * decay;
  }
  if (options.global_clipnorm > 0) ClipNorm(options.global_clipnorm, gradients);
}

}  // namespace lockstep
