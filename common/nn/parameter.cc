#include "common/nn/parameter.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "common/kernels/scalar_math.h"

namespace lockstep {
namespace {

void GlorotUniform(const Shape& shape, Random random,
                   absl::Span<float> values) {
  const int64_t inputs = shape[shape.size() - 2];
  const int64_t outputs = shape.back();
  const int64_t window = ElementCount(shape) / (inputs * outputs);
  const float limit =
      std::sqrt(6.0F / static_cast<float>(window * (inputs + outputs)));
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = limit * random.Signed(i);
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
  const int64_t width = shape[1];
  std::vector<double> rows(values.size());
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = Gaussian(random.Fork(i));
  for (int64_t i = 0; i < shape[0]; ++i) {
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
  std::ranges::copy(rows, values.begin());
}

}  // namespace

void Initialize(const Parameter& parameter, Random random,
                absl::Span<float> values) {
  std::ranges::fill(values, 0.0F);
  switch (parameter.initializer) {
    case Parameter::kZeros:
      break;
    case Parameter::kGlorotUniform:
      GlorotUniform(parameter.shape, random, values);
      break;
    case Parameter::kOrthogonal:
      Orthogonal(parameter.shape, random, values);
      break;
    case Parameter::kUnitForgetBias:
      std::fill_n(values.begin() + values.size() / 4, values.size() / 4, 1.0F);
      break;
  }
}

}  // namespace lockstep
