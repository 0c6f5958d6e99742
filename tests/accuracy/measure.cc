#include "tests/accuracy/measure.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "common/base/random.h"
#include "common/kernels/formulas/scalar.h"

namespace lockstep::accuracy {
namespace {

constexpr float kLn2 = std::numbers::ln2_v<float>;
constexpr float kPi = std::numbers::pi_v<float>;

float FloatOf(uint64_t bits) {
  return std::bit_cast<float>(static_cast<uint32_t>(bits));
}

// Any float, or a positive one that is within 2^k floats of 1, for any k.
float DrawBase(Random random) {
  if (random.Below(0, 2) == 0) return FloatOf(random.Bits(1));
  const uint64_t reach = uint64_t{1} << random.Below(2, 27);
  return FloatOf(0x3F800000 - reach + random.Below(3, 2 * reach + 1));
}

WorstError MeasurePowPair(Random random) {
  const float x = DrawBase(random.Fork(0));
  // The exponent that makes the result about 2^power.
  const auto aim = [x](double power) {
    const auto y = static_cast<float>(power / std::log2(std::abs(double{x})));
    return x < 0 ? std::round(y) : y;
  };
  const double spread = random.Signed(1);
  switch (random.Below(2, 8)) {
    case 0:
      return MeasurePow(x, FloatOf(random.Bits(3)));
    case 1:  // Small integers and halves, which often have exact results.
      return MeasurePow(x, static_cast<float>(std::round(32 * spread) / 2));
    case 2:  // Either side of overflow.
      return MeasurePow(x, aim(128 + spread * spread * spread));
    case 3:  // The denormals, and either side of them.
      return MeasurePow(x, aim(-138 + 14 * spread));
    case 4:  // Large integers of both parities, on a negative base.
      return MeasurePow(-std::abs(x), std::round(aim(128 * spread)));
    default:
      return MeasurePow(x, aim(128 * spread));
  }
}

}  // namespace

const std::vector<Formula>& Formulas() {
  // The last two are the floats closest to a multiple of pi/2 and of pi.
  static const std::vector<float> angles = {
      kPi / 4, kPi / 2, 3 * kPi / 4,     kPi,
      2 * kPi, 0x1p24F, 0x1.f37c8ap+95F, 0x1.f37c8ap+96F};
  static const std::vector<Formula> formulas = {
      {"exp",
       1.5,
       scalar::Exp,
       [](double x) { return std::exp(x); },
       {kLn2 / 2, 126 * kLn2, 127.5F * kLn2, 128 * kLn2, 89, 149 * kLn2,
        150 * kLn2, 104}},
      {"log",
       2,
       scalar::Log,
       [](double x) { return std::log(x); },
       {std::sqrt(0.5F), std::sqrt(2.0F)}},
      {"tanh",
       3,
       scalar::Tanh,
       [](double x) { return std::tanh(x); },
       {kLn2 / 4, 3 * kLn2 / 4, 13 * kLn2, 43.5F, 0x1p127F}},
      {"erf",
       1.5,
       scalar::Erf,
       [](double x) { return std::erf(x); },
       {3.92F, 4}},
      {"softplus",
       2,
       scalar::Softplus,
       [](double x) {
         return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
       },
       {kLn2 / 2, 32, 126 * kLn2, 150 * kLn2, 104}},
      {"sigmoid",
       3,
       scalar::Sigmoid,
       [](double x) { return x < -64 ? 0 : 1 / (1 + std::exp(-x)); },
       {kLn2 / 2, 24 * kLn2, 64, 87}},
      {"sin", 0.501, float64::Sin, [](double x) { return std::sin(x); },
       angles},
      {"cos", 0.501, float64::Cos, [](double x) { return std::cos(x); },
       angles},
      {"pow_minus_3",
       kPowBound,
       [](float x) { return float64::Pow(x, -3); },
       [](double x) { return std::pow(x, -3.0); },
       {std::exp2(-128.0F / 3), 0x1p42F, 0x1p50F}},
      {"pow_1_point_7",
       kPowBound,
       [](float x) { return float64::Pow(x, 1.7F); },
       [](double x) { return std::pow(x, double{1.7F}); },
       {std::exp2(128 / 1.7F), std::exp2(-150 / 1.7F), std::sqrt(2.0F)}},
  };
  return formulas;
}

double Ulps(float ours, double exact) {
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(ours) || std::isnan(exact))
    return std::isnan(ours) && std::isnan(exact) ? 0 : kWrong;
  if (std::signbit(ours) != std::signbit(exact)) return kWrong;
  const double size = std::abs(exact);
  if (size == 0) return ours == 0 ? 0 : kWrong;
  if (size >= 0x1p128) return std::isinf(ours) ? 0 : kWrong;
  // The power of two at or below the size. Denormals are evenly spaced.
  const auto binade = std::bit_cast<double>(
      std::bit_cast<uint64_t>(std::max(size, 0x1p-126)) >> 52 << 52);
  // Infinity takes the place that the float after the largest would have.
  return std::abs(std::min<double>(std::abs(ours), 0x1p128) - size) /
         (binade * 0x1p-23);
}

void WorstError::Merge(const WorstError& other) {
  const uint64_t total = count + other.count;
  if (other.ulps > ulps) *this = other;
  count = total;
}

WorstError Measure(const Formula& formula, uint64_t begin, uint64_t end,
                   uint64_t stride) {
  WorstError worst;
  for (uint64_t bits = begin; bits < end; bits += stride) {
    const float x = FloatOf(bits);
    worst.Merge({Ulps(formula.ours(x), formula.exact(x)), x, 0, 1});
  }
  return worst;
}

WorstError MeasurePow(float x, float y) {
  return {Ulps(float64::Pow(x, y), std::pow(double{x}, double{y})), x, y, 1};
}

WorstError MeasurePowPairs(uint64_t begin, uint64_t end) {
  const Random random(1, Random::kWeights);
  WorstError worst;
  for (uint64_t i = begin; i < end; ++i)
    worst.Merge(MeasurePowPair(random.Fork(i)));
  return worst;
}

}  // namespace lockstep::accuracy
