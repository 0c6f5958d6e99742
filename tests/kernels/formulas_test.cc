// The kernels' reference shares the formulas, so they are checked here against
// the C library in double precision.
#include <cmath>
#include <limits>

#include "common/kernels/scalar_math.h"
#include "gtest/gtest.h"

namespace lockstep::scalar {
namespace {

// The largest relative error over floats from `low` to `high`, of one sign.
template <typename Ours, typename Exact>
double WorstError(float low, float high, Ours ours, Exact exact) {
  double worst = 0;
  for (Bits bits = ToBits(low); bits <= ToBits(high); bits += 4999) {
    const float x = FromBits(bits);
    worst = std::max(worst, std::abs(ours(x) / exact(x) - 1));
  }
  return worst;
}

constexpr double kThreeUlps = 3 * 0x1p-23;

TEST(FormulasTest, StayWithinThreeUlps) {
  const auto tanh = [](double x) { return std::tanh(x); };
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  EXPECT_LT(WorstError(-1e-30F, -64, Exp, [](double x) { return std::exp(x); }),
            kThreeUlps);
  EXPECT_LT(
      WorstError(1e-37F, 1e38F, Log, [](double x) { return std::log(x); }),
      kThreeUlps);
  EXPECT_LT(WorstError(1e-30F, 1e30F, Tanh, tanh), kThreeUlps);
  EXPECT_LT(WorstError(-1e-30F, -1e30F, Tanh, tanh), kThreeUlps);
  EXPECT_LT(WorstError(1e-30F, 1e30F, Sigmoid, sigmoid), kThreeUlps);
  EXPECT_LT(WorstError(-1e-30F, -64, Sigmoid, sigmoid), kThreeUlps);
}

TEST(FormulasTest, AreExactAtTheEnds) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  EXPECT_EQ(Exp(0), 1);
  EXPECT_EQ(Exp(-kInfinity), 0);
  EXPECT_EQ(Log(1), 0);
  EXPECT_EQ(Tanh(0), 0);
  EXPECT_EQ(Tanh(-kInfinity), -1);
  EXPECT_EQ(Sigmoid(kInfinity), 1);
}

// A formula that swallowed a NaN would let a broken run look healthy.
TEST(FormulasTest, PassNanOn) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  EXPECT_TRUE(std::isnan(Exp(kNan)));
  EXPECT_TRUE(std::isnan(Log(kNan)));
  for (int kind = Activation::kLinear; kind <= Activation::kSigmoid; ++kind) {
    EXPECT_TRUE(
        std::isnan(Activate({static_cast<Activation::Kind>(kind)}, kNan)))
        << kind;
  }
  for (int kind = Loss::kBinaryCrossEntropy; kind <= Loss::kHuber; ++kind) {
    float value = 0;
    float slope = 0;
    PointLoss({static_cast<Loss::Kind>(kind)}, kNan, 1, value, slope);
    EXPECT_TRUE(std::isnan(value)) << kind;
  }
}

}  // namespace
}  // namespace lockstep::scalar
