#include "common/nn/parameter.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/kernels/formulas/scalar.h"
#include "common/linalg/orthonormalize.h"

namespace lockstep {
namespace {

// What a draw is multiplied by.
float Spread(const Parameter& parameter) {
  const Initializer& initializer = parameter.initializer;
  const Shape& shape = parameter.shape;
  if (initializer.fan == Initializer::kNoFan) return initializer.spread;
  const int64_t outputs = shape.back();
  int64_t fan_in = shape.size() == 1 ? outputs : ElementCount(shape) / outputs;
  int64_t fan_out = shape.size() == 1
                        ? outputs
                        : ElementCount(shape) / shape[shape.size() - 2];
  if (parameter.fan_in_axes > 0) {
    fan_in =
        ElementCount({shape.begin(), shape.begin() + parameter.fan_in_axes});
    fan_out = ElementCount(shape) / fan_in;
  }
  const auto twice_the_fan = static_cast<float>(
      fan_in + (initializer.fan == Initializer::kFanIn ? fan_in : fan_out));
  // The draws' own variances are 1/3 and 0.7737.
  const float inverse_variance =
      initializer.kind == Initializer::kUniform ? 3 : 1.2924216F;
  return std::sqrt(2 * inverse_variance * initializer.spread / twice_the_fan);
}

// Marsaglia's polar method, which needs no sine.
float Gaussian(Random random) {
  for (uint64_t draw = 0;; draw += 2) {
    const float u = random.Signed(draw);
    const float v = random.Signed(draw + 1);
    const float s = u * u + v * v;
    if (s > 0 && s < 1) return u * std::sqrt(-2 * scalar::Log(s) / s);
  }
}

float TruncatedGaussian(Random random) {
  for (uint64_t draw = 0;; ++draw) {
    if (const float value = Gaussian(random.Fork(draw)); std::abs(value) <= 2)
      return value;
  }
}

}  // namespace

Random InitialDraws(const Parameter& parameter, uint64_t seed) {
  return Random(seed, Random::kWeights).Fork(KeyOfName(parameter.name));
}

void Initialize(const Parameter& parameter, Random random,
                absl::Span<float> values, int64_t first) {
  if (!parameter.values.empty()) {
    std::copy_n(&parameter.values[first], values.size(), values.begin());
    return;
  }
  const Initializer& initializer = parameter.initializer;
  std::ranges::fill(values, 0.0F);
  if (initializer.kind == Initializer::kOrthogonal) {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = Gaussian(random.Fork(i));
    Orthonormalize(values, parameter.shape.back());
  }
  if (initializer.kind == Initializer::kUnitForgetBias)
    std::fill_n(values.begin() + values.size() / 4, values.size() / 4, 1.0F);
  const float spread = Spread(parameter);
  for (size_t i = 0; i < values.size(); ++i) {
    if (initializer.kind == Initializer::kUniform)
      values[i] = random.Signed(first + i);
    if (initializer.kind == Initializer::kNormal)
      values[i] = Gaussian(random.Fork(first + i));
    if (initializer.kind == Initializer::kTruncatedNormal)
      values[i] = TruncatedGaussian(random.Fork(first + i));
    values[i] = initializer.center + spread * values[i];
  }
}

bool Parameter::HasName(std::string_view word) const {
  return word == name || word == layer_kind ||
         name.starts_with(absl::StrCat(word, "/")) ||
         name.ends_with(absl::StrCat("/", word));
}

}  // namespace lockstep
