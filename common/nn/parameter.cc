#include "common/nn/parameter.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "common/kernels/scalar_math.h"

namespace lockstep {
namespace {

// What a draw is multiplied by.
float Spread(const Initializer& initializer, const Shape& shape) {
  if (initializer.fan == Initializer::kNoFan) return initializer.spread;
  const int64_t outputs = shape.back();
  const int64_t fan_in =
      shape.size() == 1 ? outputs : ElementCount(shape) / outputs;
  const int64_t fan_out = shape.size() == 1
                              ? outputs
                              : ElementCount(shape) / shape[shape.size() - 2];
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

// Gram-Schmidt on Gaussian rows equals Keras's QR with a positive diagonal.
// Plain loops keep the order of the sums fixed.
void Orthogonal(const Shape& shape, Random random, absl::Span<float> values) {
  const int64_t columns = shape.back();
  const bool tall = ElementCount(shape) / columns > columns;
  const int64_t width = tall ? ElementCount(shape) / columns : columns;
  std::vector<double> rows(values.size());
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = Gaussian(random.Fork(i));
  for (int64_t i = 0; i < ElementCount(shape) / width; ++i) {
    double* const row = &rows[i * width];
    for (const double* earlier = rows.data(); earlier != row;
         earlier += width) {
      const double overlap = std::inner_product(row, row + width, earlier, 0.0);
      for (int64_t j = 0; j < width; ++j) row[j] -= overlap * earlier[j];
    }
    const double length =
        std::sqrt(std::inner_product(row, row + width, row, 0.0));
    for (int64_t j = 0; j < width; ++j) row[j] /= length;
  }
  for (size_t i = 0; i < rows.size(); ++i)
    values[tall ? i % width * columns + i / width : i] = rows[i];
}

float TruncatedGaussian(Random random) {
  for (uint64_t draw = 0;; ++draw) {
    if (const float value = Gaussian(random.Fork(draw)); std::abs(value) <= 2)
      return value;
  }
}

}  // namespace

void Initialize(const Parameter& parameter, Random random,
                absl::Span<float> values) {
  const Initializer& initializer = parameter.initializer;
  std::ranges::fill(values, 0.0F);
  if (initializer.kind == Initializer::kOrthogonal)
    Orthogonal(parameter.shape, random, values);
  if (initializer.kind == Initializer::kUnitForgetBias)
    std::fill_n(values.begin() + values.size() / 4, values.size() / 4, 1.0F);
  const float spread = Spread(initializer, parameter.shape);
  for (size_t i = 0; i < values.size(); ++i) {
    if (initializer.kind == Initializer::kUniform) values[i] = random.Signed(i);
    if (initializer.kind == Initializer::kNormal)
      values[i] = Gaussian(random.Fork(i));
    if (initializer.kind == Initializer::kTruncatedNormal)
      values[i] = TruncatedGaussian(random.Fork(i));
    values[i] = initializer.center + spread * values[i];
  }
}

}  // namespace lockstep
