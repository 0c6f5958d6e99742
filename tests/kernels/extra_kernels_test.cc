// tests/nn/gradient_test.cc compares the other extra kernels between targets.
#include "common/kernels/extra_kernels.h"

#include <cmath>
#include <vector>

#include "common/kernels/random.h"
#include "common/kernels/scalar_math.h"
#include "common/nn/activation.h"
#include "common/nn/digest.h"
#include "common/nn/network.h"
#include "tests/kernels/reference_device.h"
#include "tests/kernels/test_devices.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

class ExtraKernelsTest : public DeviceTest {
 protected:
  void SetUp() override {
    if (device().extra() == nullptr) GTEST_SKIP() << "the device has none";
  }
};

TEST_P(ExtraKernelsTest, CurvesHaveTheScalarBitsAndTheTrueValues) {
  std::vector<float> x(2001);
  for (int i = 0; i < std::ssize(x); ++i) x[i] = (i - 1000) / 64.0F;
  for (const Curve::Kind kind : {Curve::kGelu, Curve::kSilu, Curve::kElu}) {
    std::vector<float> y(x.size());
    device().extra()->ApplyCurve({.curve = {kind},
                                  .count = std::ssize(x),
                                  .x = x.data(),
                                  .out = y.data()});
    for (size_t i = 0; i < x.size(); ++i) {
      float value = 0;
      float slope = 0;
      scalar::Bend({kind}, x[i], value, slope);
      ASSERT_EQ(scalar::ToBits(y[i]), scalar::ToBits(value)) << x[i];
      const double at = x[i];
      const double truth = kind == Curve::kGelu
                               ? at * std::erfc(-at / std::sqrt(2)) / 2
                           : kind == Curve::kSilu ? at / (1 + std::exp(-at))
                           : at > 0               ? at
                                                  : std::expm1(at);
      ASSERT_NEAR(value, truth, 4e-7 * (1 + std::abs(truth))) << x[i];
    }
  }
}

TEST_P(ExtraKernelsTest, ALookupsGradientIsTheLaneProductOfOneHots) {
  constexpr int64_t kEntries = 23;
  constexpr int64_t kWidth = 1500;
  constexpr int64_t kIdsPerRow = 3;
  for (const int64_t batch_rows : {5, 61}) {
    const LaneLayout layout = {
        .lanes = 16, .held = {4, 12}, .phase = 7, .batch_rows = batch_rows};
    const Random random(batch_rows, Random::kWeights);
    std::vector<float> ids(layout.rows() * kIdsPerRow);
    std::vector<float> one_hots(ids.size() * kEntries);
    std::vector<float> dy(ids.size() * kWidth);
    for (size_t i = 0; i < ids.size(); ++i) {
      ids[i] = random.Below(i, kEntries - 2);
      one_hots[i * kEntries + static_cast<int>(ids[i])] = 1;
    }
    for (size_t i = 0; i < dy.size(); ++i)
      dy[i] = i % 7 == 0 ? -0.0F : random.Signed(i);
    for (const LaneRange subtree : Subtrees(layout.held)) {
      std::vector<float> expected(kEntries * kWidth, 1);
      std::vector<float> sums = expected;
      device().LaneProduct(
          {kEntries, kWidth,
           Operand::RowMajor(one_hots.data(), kEntries).Transposed(), dy.data(),
           kIdsPerRow, layout, subtree, false, expected.data()});
      device().extra()->LookUpBackward(
          {{kIdsPerRow, kEntries, kWidth, ids.data()},
           layout,
           subtree,
           dy.data(),
           sums.data()});
      EXPECT_EQ(WeightDigest(sums), WeightDigest(expected));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, ExtraKernelsTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

TEST(WithoutExtraKernelsTest, ALayerThatNeedsThemIsRefusedByName) {
  const std::unique_ptr<Device> device = NewReferenceDevice();
  Network network({2});
  ASSERT_OK(network.Add("gelu_1", NewCurve({2}, {})));
  EXPECT_THAT(
      network.Reserve(*device, 1, 0),
      FailsWith(absl::StatusCode::kInvalidArgument, "gelu_1 cannot run"));
}

}  // namespace
}  // namespace lockstep
