// tests/nn/gradient_test.cc compares the other extra kernels between targets.
#include "common/kernels/extra_kernels.h"

#include <cmath>
#include <vector>

#include "common/base/digest.h"
#include "common/base/random.h"
#include "common/kernels/scalar_math.h"
#include "common/nn/layers/activation.h"
#include "common/nn/layers/dense.h"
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

TEST_P(ExtraKernelsTest, UnfusedActivationsHaveTheScalarBitsAndTheTrueValues) {
  std::vector<float> x(2001);
  for (int i = 0; i < std::ssize(x); ++i) x[i] = (i - 1000) / 64.0F;
  for (const UnfusedActivation::Kind kind :
       {UnfusedActivation::kGelu, UnfusedActivation::kSilu,
        UnfusedActivation::kElu}) {
    std::vector<float> y(x.size());
    device().extra()->ApplyUnfusedActivation({.activation = {kind},
                                              .count = std::ssize(x),
                                              .x = x.data(),
                                              .out = y.data()});
    for (size_t i = 0; i < x.size(); ++i) {
      float value = 0;
      float slope = 0;
      scalar::ActivateWithDerivative({kind}, x[i], value, slope);
      ASSERT_EQ(scalar::ToBits(y[i]), scalar::ToBits(value)) << x[i];
      const double at = x[i];
      const double truth = kind == UnfusedActivation::kGelu
                               ? at * std::erfc(-at / std::sqrt(2)) / 2
                           : kind == UnfusedActivation::kSilu
                               ? at / (1 + std::exp(-at))
                           : at > 0 ? at
                                    : std::expm1(at);
      ASSERT_NEAR(value, truth, 4e-7 * (1 + std::abs(truth))) << x[i];
    }
  }
}

TEST_P(ExtraKernelsTest, ALookupsGradientIsTheWeightGradientOfOneHots) {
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
      device().WeightGradient(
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

TEST_P(ExtraKernelsTest, ADenseLayerGivesTheSameBitsOnPackedRows) {
  constexpr int64_t kUnits = 21;
  constexpr int64_t kInputs = 3 + 200 + 150 + 1 + 7;
  const LaneLayout layout = {
      .lanes = 8, .held = {1, 6}, .phase = 3, .batch_rows = 300};
  const std::vector<LaneRange> subtrees = Subtrees(layout.held);
  const StepContext step = {device(), layout.rows(), true, layout, subtrees};
  const Random random(1, Random::kWeights);
  for (const int64_t last : {0, 2}) {
    const std::vector<PackedSegment> segments = {
        {3, 200}, {0, 150}, {1, 7}, {last, 0}};
    std::vector<float> rows[2];  // Unpacked, and packed.
    for (int64_t row = 0; row < step.rows; ++row) {
      for (const PackedSegment& segment : segments) {
        for (int64_t i = 0; i < segment.plain; ++i) {
          rows[0].push_back(random.Signed(rows[1].size()));
          rows[1].push_back(rows[0].back());
        }
        if (segment.one_hot == 0) break;
        const int64_t index = static_cast<int64_t>(random.Below(
                                  rows[1].size(), segment.one_hot + 1)) -
                              1;
        rows[1].push_back(index);
        for (int64_t i = 0; i < segment.one_hot; ++i)
          rows[0].push_back(i == index);
      }
    }
    std::vector<float> dy(step.rows * kUnits);
    for (size_t i = 0; i < dy.size(); ++i) dy[i] = random.Signed(i);
    std::string digests[2];
    for (const bool packed : {false, true}) {
      Network network({kInputs + last});
      ASSERT_OK(network.Add(
          "dense",
          NewDense({kInputs + last}, {kUnits, {Activation::kTanh}, true})));
      if (packed) network.PackInput(device(), segments);
      ASSERT_EQ(network.packed(), packed);
      std::vector<float> weights(network.weight_count());
      for (size_t i = 0; i < weights.size(); ++i) weights[i] = random.Signed(i);
      std::vector<float> y(dy.size());
      std::vector<float> gradients(subtrees.size() * weights.size(), 1);
      network.Forward(step, weights.data(), rows[packed].data(), y.data());
      network.Backward(step, weights.data(), rows[packed].data(), y.data(),
                       dy.data(), gradients.data());
      digests[packed] = WeightDigest(y) + WeightDigest(gradients);
    }
    EXPECT_EQ(digests[1], digests[0]);
  }
}

INSTANTIATE_TEST_SUITE_P(All, ExtraKernelsTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

TEST(WithoutExtraKernelsTest, ALayerThatNeedsThemIsRefusedByName) {
  const std::unique_ptr<Device> device = NewReferenceDevice();
  Network network({2});
  ASSERT_OK(network.Add("gelu_1", NewUnfusedActivation({2}, {})));
  EXPECT_THAT(
      network.Reserve(*device, 1, 0),
      FailsWith(absl::StatusCode::kInvalidArgument, "gelu_1 cannot run"));
}

}  // namespace
}  // namespace lockstep
