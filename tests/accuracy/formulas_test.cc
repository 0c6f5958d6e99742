// Checks the formulas against the C library on a sample of the floats, and on
// the arguments that have special results.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "common/kernels/formulas/scalar.h"
#include "gtest/gtest.h"
#include "tests/accuracy/measure.h"

namespace lockstep::accuracy {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kLargest = std::numeric_limits<float>::max();
constexpr float kSmallestNormal = 0x1p-126F;
constexpr float kSmallest = 0x1p-149F;

testing::AssertionResult IsWithin(double bound, const WorstError& worst) {
  if (worst.count > 0 && worst.ulps <= bound)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "the worst of " << worst.count << " results is off by "
         << worst.ulps << " ulps, at x = " << worst.x << ", y = " << worst.y;
}

TEST(UlpsTest, CountsTheSpacingAtTheExactResult) {
  EXPECT_EQ(Ulps(1 + 0x1p-23F, 1), 1);
  EXPECT_EQ(Ulps(-1, -1 + 0x1p-25), 0.5);
  EXPECT_EQ(Ulps(0, 3 * 0x1p-149), 3);
  EXPECT_EQ(Ulps(kInfinity, kLargest), 1);
  EXPECT_EQ(Ulps(kInfinity, 1e39), 0);
  EXPECT_EQ(Ulps(kNan, kNan), 0);
}

TEST(UlpsTest, IsInfiniteForAWrongSpecialResult) {
  EXPECT_EQ(Ulps(0, -0.0), kInfinity);
  EXPECT_EQ(Ulps(kSmallest, 0), kInfinity);
  EXPECT_EQ(Ulps(kLargest, 1e39), kInfinity);
  EXPECT_EQ(Ulps(kNan, 1), kInfinity);
  EXPECT_EQ(Ulps(1, kNan), kInfinity);
}

TEST(FormulasTest, KeepTheirBoundsAcrossAllFloats) {
  for (const Formula& formula : Formulas()) {
    EXPECT_TRUE(IsWithin(formula.bound, Measure(formula, 0, kFloatCount, 4999)))
        << formula.name;
  }
}

TEST(FormulasTest, KeepTheirBoundsAroundEveryBoundary) {
  constexpr uint64_t kReach = 4096;
  for (const Formula& formula : Formulas()) {
    std::vector<float> boundaries = formula.boundaries;
    // The floats beside infinity are the largest ones, and NaNs.
    boundaries.insert(boundaries.end(), {0, kSmallestNormal, 1, kInfinity});
    for (const float boundary : boundaries) {
      for (const float x : {boundary, -boundary}) {
        const uint64_t bits = std::bit_cast<uint32_t>(x);
        const uint64_t begin = bits - std::min(bits, kReach);
        EXPECT_TRUE(
            IsWithin(formula.bound, Measure(formula, begin, bits + kReach)))
            << formula.name << " near " << x;
      }
    }
  }
}

TEST(FormulasTest, AreExactAtTheEnds) {
  struct Case {
    float (*function)(float);
    float x;
    float result;
  };
  const Case cases[] = {
      {scalar::Exp, 0, 1},
      {scalar::Exp, -0.0F, 1},
      {scalar::Exp, -kInfinity, 0},
      {scalar::Exp, -1e9F, 0},
      {scalar::Exp, -103.5F, kSmallest},
      {scalar::Exp, 88.73F, kInfinity},
      {scalar::Exp, kInfinity, kInfinity},
      {scalar::ExpOfNegative, 0, 1},
      {scalar::ExpOfNegative, -64.001F, 0},
      {scalar::ExpOfNegative, -kInfinity, 0},
      {scalar::Log, 1, 0},
      {scalar::Log, 0, -kInfinity},
      {scalar::Log, -0.0F, -kInfinity},
      {scalar::Log, -kSmallest, kNan},
      {scalar::Log, -kInfinity, kNan},
      {scalar::Log, kInfinity, kInfinity},
      {scalar::Tanh, 0, 0},
      {scalar::Tanh, -0.0F, -0.0F},
      {scalar::Tanh, -kSmallest, -kSmallest},
      {scalar::Tanh, -kInfinity, -1},
      {scalar::Tanh, kInfinity, 1},
      {scalar::Erf, 0, 0},
      {scalar::Erf, -0.0F, -0.0F},
      {scalar::Erf, 4, 1},
      {scalar::Erf, -kInfinity, -1},
      {scalar::Erf, kInfinity, 1},
      {scalar::Softplus, -kInfinity, 0},
      {scalar::Softplus, -103.5F, kSmallest},
      {scalar::Softplus, kLargest, kLargest},
      {scalar::Softplus, kInfinity, kInfinity},
      {scalar::Sigmoid, 0, 0.5F},
      {scalar::Sigmoid, -64.001F, 0},
      {scalar::Sigmoid, -kInfinity, 0},
      {scalar::Sigmoid, kInfinity, 1},
      {float64::Sin, 0, 0},
      {float64::Sin, -0.0F, -0.0F},
      {float64::Sin, -kSmallest, -kSmallest},
      {float64::Sin, kInfinity, kNan},
      {float64::Cos, -0.0F, 1},
      {float64::Cos, -kInfinity, kNan},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(Ulps(c.function(c.x), c.result), 0)
        << "case " << &c - cases << " gives " << c.function(c.x) << " for "
        << c.x;
  }
}

// So the bound of Exp holds for it too.
TEST(FormulasTest, ExpOfNegativeHasTheBitsOfExpDownToMinus64) {
  for (uint32_t bits = scalar::ToBits(-0.0F); bits <= scalar::ToBits(-64);
       bits += 4999) {
    const float x = scalar::FromBits(bits);
    ASSERT_EQ(scalar::ExpOfNegative(x), scalar::Exp(x)) << x;
  }
  EXPECT_EQ(scalar::ExpOfNegative(-64), scalar::Exp(-64));
}

// A formula that swallowed a NaN would let a broken run look healthy.
TEST(FormulasTest, PassNanOn) {
  for (const float nan : {kNan, -kNan, scalar::FromBits(0x7FFFFFFF)}) {
    for (const Formula& formula : Formulas())
      EXPECT_TRUE(std::isnan(formula.ours(nan))) << formula.name;
    EXPECT_TRUE(std::isnan(scalar::ExpOfNegative(nan)));
    for (int kind = Activation::kLinear; kind <= Activation::kSigmoid; ++kind) {
      EXPECT_TRUE(std::isnan(
          scalar::Activate({static_cast<Activation::Kind>(kind)}, nan)))
          << kind;
    }
  }
}

TEST(PowTest, KeepsItsBoundOnSeededPairs) {
  EXPECT_TRUE(IsWithin(kPowBound, MeasurePowPairs(0, 1'000'000)));
}

TEST(PowTest, AgreesWithCOnEveryPairOfSpecialArguments) {
  std::vector<float> values;
  // They include the last float with a fraction, and the last odd one.
  for (const float value :
       {0.0F,         kSmallest,   kSmallestNormal, 0.5F,
        1 - 0x1p-24F, 1.0F,        1 + 0x1p-23F,    1.5F,
        2.0F,         3.0F,        127.0F,          128.0F,
        149.0F,       150.0F,      0x1p23F - 0.5F,  0x1p23F,
        0x1p23F + 1,  0x1p24F - 1, 0x1p24F,         0x1p24F + 2,
        0x1p31F,      0x1p64F,     kLargest,        kInfinity,
        kNan}) {
    values.insert(values.end(), {value, -value});
  }
  for (const float x : values) {
    for (const float y : values)
      EXPECT_TRUE(IsWithin(kPowBound, MeasurePow(x, y)));
  }
}

}  // namespace
}  // namespace lockstep::accuracy
