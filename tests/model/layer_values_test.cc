// A gradient check cannot tell whether a layer computes the right function.
// These compare with values worked out by other means.
#include <Eigen/Core>
#include <numeric>

#include "tests/model/single_layer.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using Matrix =
    Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

using LayerValuesTest = SingleLayerTest;

const std::vector<float> kOneToNine = {1, 2, 3, 4, 5, 6, 7, 8, 9};

TEST_P(LayerValuesTest, DenseIsAMatrixProductPlusABias) {
  const Matrix x = Matrix::Random(3, 37);
  const Matrix parameters = Matrix::Random(38, 21);
  const Matrix expected =
      x.lazyProduct(parameters.topRows(37)).rowwise() + parameters.row(37);
  const std::vector<float> y =
      Forward(Alone("dense: {units: 21}", {3, 37}),
              {parameters.data(), parameters.data() + parameters.size()},
              {x.data(), x.data() + x.size()});
  EXPECT_TRUE(Matrix::Map(y.data(), 3, 21).isApprox(expected));
}

TEST_P(LayerValuesTest, ConvolutionPadsBottomAndRightFirst) {
  // The kernel's four taps each fill one decimal digit.
  const std::vector<float> kernel = {1000, 100, 10, 1, 0.5};
  EXPECT_THAT(Forward(Alone("conv2d: {filters: 1, kernel_size: 2}", {3, 3, 1}),
                      kernel, kOneToNine),
              ElementsAre(1245.5, 2356.5, 4578.5, 5689.5));
  EXPECT_THAT(
      Forward(
          Alone(
              "conv2d: {filters: 1, kernel_size: 2, strides: 2, padding: same}",
              {3, 3, 1}),
          kernel, kOneToNine),
      ElementsAre(1245.5, 3060.5, 7800.5, 9000.5));
}

TEST_P(LayerValuesTest, ConvolutionKernelIsChannelsByFilters) {
  EXPECT_THAT(
      Forward(Alone("conv2d: {filters: 2, kernel_size: 1, use_bias: false}",
                    {1, 1, 2}),
              {1, 2, 3, 4}, {10, 1}),
      ElementsAre(13, 24));
}

TEST_P(LayerValuesTest, CausalConvolutionSeesNoLaterStepAtAnyStride) {
  const std::vector<float> taps = {100, 10, 1};
  for (int size = 1; size <= 3; ++size) {
    for (int stride = 1; stride <= 4; ++stride) {
      for (int steps = 1; steps <= 9; ++steps) {
        std::vector<float> expected;
        for (int t = 0; t < steps; t += stride) {
          float& sum = expected.emplace_back();
          for (int back = 0; back < size && back <= t; ++back)
            sum += taps[2 - back] * kOneToNine[t - back];
        }
        const std::string layer = absl::StrFormat(
            "conv1d: {filters: 1, kernel_size: %d, strides: %d, padding: "
            "causal, use_bias: false}",
            size, stride);
        EXPECT_EQ(
            Forward(Alone(layer, {steps, 1}), {taps.end() - size, taps.end()},
                    {kOneToNine.begin(), kOneToNine.begin() + steps}),
            expected)
            << layer << " on " << steps;
      }
    }
  }
}

TEST_P(LayerValuesTest, PoolingIgnoresPadding) {
  EXPECT_THAT(Forward(Alone("average_pooling2d: {padding: same}", {3, 3, 1}),
                      {}, kOneToNine),
              ElementsAre(3, 4.5, 7.5, 9));
  EXPECT_THAT(Forward(Alone("max_pooling2d: {padding: same}", {1, 3, 1}), {},
                      {-1, -2, -3}),
              ElementsAre(-1, -3));
}

TEST_P(LayerValuesTest, DropoutDropsItsShareIndependentlyAndOnlyInTraining) {
  const std::vector<float> ones(40'000, 1);
  const uint64_t keys[] = {Random(0, Random::kDropout).Bits(0),
                           Random(0, Random::kDropout).Bits(1)};
  const auto drop = [&](int layer, const uint64_t* key) {
    return Forward(Alone("dropout: {rate: 0.75}", {40'000},
                         absl::StrCat("dropout_", layer)),
                   {}, ones, key);
  };
  EXPECT_EQ(drop(0, nullptr), ones);
  const std::vector<float> kept = drop(0, keys);
  EXPECT_THAT(kept, testing::Each(testing::AnyOf(0, 4)));
  EXPECT_NEAR(std::ranges::count(kept, 4), 10'000, 300);
  for (const std::vector<float>& other : {drop(1, keys), drop(0, keys + 1)}) {
    EXPECT_NEAR(
        std::inner_product(kept.begin(), kept.end(), other.begin(), 0.0) / 16,
        2500, 200);
  }
}

TEST_P(LayerValuesTest, LstmFollowsKerasGateOrder) {
  const std::vector<float> w = {0.1,  0.2, 0.3, 0.4, -0.5, 0.6,
                                -0.7, 0.8, 0.9, 1,   -1.1, 1.2};
  const std::vector<float> x = {1.5, -2};
  const std::vector<float> y =
      Forward(Alone("lstm: {units: 1, return_sequences: true}", {2, 1}), w, x);
  double h = 0;
  double c = 0;
  for (int t = 0; t < 2; ++t) {
    const auto z = [&](int gate) {
      return w[gate] * x[t] + w[4 + gate] * h + w[8 + gate];
    };
    const auto sigmoid = [&](int gate) { return 1 / (1 + std::exp(-z(gate))); };
    c = sigmoid(1) * c + sigmoid(0) * std::tanh(z(2));
    h = sigmoid(3) * std::tanh(c);
    EXPECT_NEAR(y[t], h, 1e-6);
  }
}

INSTANTIATE_TEST_SUITE_P(All, LayerValuesTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

TEST(InitialWeightsTest, FollowKeras) {
  const ModelGraph model = Alone("lstm: {units: 10}", {5, 30});
  const FloatPages weights = model.InitialWeights(4);
  const auto kernel = Matrix::Map(weights.data(), 30, 40);
  const float limit = std::sqrt(6.0F / 70);
  EXPECT_NEAR(kernel.maxCoeff(), limit, 0.01 * limit);
  EXPECT_NEAR(kernel.minCoeff(), -limit, 0.01 * limit);
  const auto recurrent = Matrix::Map(&weights[1200], 10, 40);
  EXPECT_TRUE(
      Matrix(recurrent.lazyProduct(recurrent.transpose())).isIdentity(1e-5F));
  const auto bias = Matrix::Map(&weights[1600], 4, 10);
  EXPECT_TRUE(bias.row(1).isOnes());
  EXPECT_EQ(bias.sum(), 10);
  EXPECT_NE(model.InitialWeights(5).span(), weights.span());
}

}  // namespace
}  // namespace lockstep
