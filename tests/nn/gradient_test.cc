// Finite-difference checks of every layer and loss.
#include <functional>
#include <numeric>

#include "common/base/digest.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/nn/layers/activation.h"
#include "common/nn/layers/bidirectional.h"
#include "common/nn/layers/conv2d.h"
#include "common/nn/layers/dense.h"
#include "common/nn/layers/dropout.h"
#include "common/nn/layers/gru.h"
#include "common/nn/layers/lstm.h"
#include "common/nn/layers/normalization.h"
#include "common/nn/layers/pooling2d.h"
#include "common/nn/replica.h"
#include "glog/logging.h"
#include "tests/kernels/test_devices.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

constexpr Activation kTanh = {Activation::kTanh};
constexpr LaneLayout kLayout = {.lanes = 2, .held = {0, 2}, .batch_rows = 3};

struct Case {
  std::string name;
  Shape input;
  std::function<LayerOr(const Shape&)> layer;
  Loss loss = {Loss::kSquaredError};
  Activation last_activation;
};

void PrintTo(const Case& c, std::ostream* out) { *out << c.name; }

class GradientTest : public testing::TestWithParam<Case> {
 protected:
  // The dense layer in front has the right gradient only if the layer under
  // test has the right dx and carries it back through the activation.
  static Network Build() {
    const Case& c = GetParam();
    Network network({2});
    CHECK(network
              .Add("before",
                   NewDense({2},
                            {static_cast<int>(ElementCount(c.input)), kTanh}))
              .ok());
    CHECK(network.Reshape(c.input).ok());
    CHECK(network.Add("tested", c.layer(c.input).value()).ok());
    CHECK(network.Reshape({-1}).ok());
    const int outputs = c.loss.kind == Loss::kCrossEntropy ? 4 : 1;
    CHECK(network
              .Add("after", NewDense(network.output_shape(),
                                     {outputs, c.last_activation}))
              .ok());
    return network;
  }

  static double MeanLoss(Device& device, const std::vector<float>& weights,
                         std::vector<float>* gradient = nullptr) {
    const auto replica =
        Replica::Create(device, Build(), weights,
                        {GetParam().loss, 3, Optimizer::Sgd(1), kLayout.held})
            .value();
    const BatchSlots batch = replica->NextBatch();
    std::ranges::copy(std::vector<float>{0.9, -0.4, -0.7, 0.8, 0.3, 1.1},
                      batch.features.begin());
    std::ranges::copy(std::vector<float>{1, 0, 1}, batch.labels.begin());
    std::iota(batch.row_keys.begin(), batch.row_keys.end(), 5);
    replica->Stage(3);
    replica->ForwardBackward(kLayout);
    const auto losses = replica->Finish().value().losses;
    if (gradient != nullptr) {
      const auto values = replica->ReadGradients().value();
      gradient->assign(values.begin(), values.end());
    }
    return std::accumulate(losses.begin(), losses.end(), 0.0) / 3;
  }

  static std::vector<float> Weights() {
    std::vector<float> weights(Build().weight_count());
    for (size_t i = 0; i < weights.size(); ++i) {
      weights[i] = 0.6F * Random(3, Random::kWeights).Signed(i);
    }
    return weights;
  }
};

TEST_P(GradientTest, MatchesFiniteDifferences) {
  const Network network = Build();
  const std::vector<float> weights = Weights();
  const std::unique_ptr<Device> cpu = NewCpuDevice(1);
  std::vector<float> gradient;
  MeanLoss(*cpu, weights, &gradient);

  for (const Parameter& parameter : network.parameters()) {
    if (parameter.momentum) continue;
    double error = 0;
    double norm = 0;
    for (int64_t i = parameter.offset;
         i < parameter.offset + ElementCount(parameter.shape); ++i) {
      constexpr float kNudge = 0x1p-10F;
      std::vector<float> above = weights;
      std::vector<float> below = weights;
      above[i] += kNudge;
      below[i] -= kNudge;
      const double slope = (MeanLoss(*cpu, above) - MeanLoss(*cpu, below)) /
                           (above[i] - below[i]);
      error = std::hypot(error, slope - gradient[i]);
      norm = std::hypot(norm, slope);
    }
    EXPECT_LT(error, 0.01 * norm) << parameter.name;
  }
}

TEST_P(GradientTest, HasTheSameBitsOnEveryDevice) {
  std::vector<float> expected;
  const double loss = MeanLoss(*NewCpuDevice(1), Weights(), &expected);
  for (const DeviceChoice& choice : AllDevices()) {
    const std::unique_ptr<Device> device = choice.create();
    if (absl::IsInvalidArgument(Build().Reserve(*device, 1, 1))) {
      EXPECT_EQ(device->extra(), nullptr) << choice.name;
      continue;
    }
    std::vector<float> gradient;
    EXPECT_EQ(MeanLoss(*device, Weights(), &gradient), loss) << choice.name;
    EXPECT_EQ(WeightDigest(gradient), WeightDigest(expected)) << choice.name;
  }
  ASSERT_OK(UseCpuTarget(CpuTargets().front()));
}

std::vector<Case> Cases() {
  const auto dense = [](DenseOptions options) {
    return [=](const Shape& input) { return NewDense(input, options); };
  };
  const auto conv = [](Conv2dOptions options) {
    return [=](const Shape& input) { return NewConv2d(input, options); };
  };
  const auto pooling = [](Pooling::Kind kind, WindowOptions window) {
    return
        [=](const Shape& input) { return NewPooling2d(input, kind, window); };
  };
  const auto lstm = [](RecurrentOptions options) {
    return [=](const Shape& input) { return NewLstm(input, options); };
  };
  const auto unfused = [](UnfusedActivation chosen) {
    return
        [=](const Shape& input) { return NewUnfusedActivation(input, chosen); };
  };
  const auto activation = [](Activation chosen) {
    return [=](const Shape& input) { return NewActivation(input, chosen); };
  };
  return {
      {"Dense", {5}, dense({3})},
      {"DenseWithoutBiasOverSteps", {3, 4}, dense({2, kTanh, false})},
      {"DenseRelu", {5}, dense({6, {Activation::kRelu}})},
      {"ConvValid", {5, 4, 2}, conv({3, {{3, 2}}, kTanh})},
      {"ConvValidStrided", {6, 5, 2}, conv({2, {{3, 2}, {2, 3}}})},
      {"ConvSame", {4, 3, 2}, conv({2, {{2, 3}, {1, 1}, true}, kTanh, false})},
      {"ConvSameStrided", {5, 6, 1}, conv({3, {{3, 3}, {2, 2}, true}})},
      {"MaxPooling", {5, 4, 2}, pooling(Pooling::kMax, {{2, 2}, {2, 2}})},
      {"MaxPoolingOverlapping",
       {3, 3, 2},
       pooling(Pooling::kMax, {{2, 3}, {1, 2}, true})},
      {"AveragePooling",
       {4, 5, 2},
       pooling(Pooling::kAverage, {{3, 2}, {1, 2}, true})},
      {"Dropout",
       {12},
       [](const Shape& input) { return NewDropout(input, 0.4, 1); }},
      {"Relu", {7}, activation({Activation::kRelu})},
      {"LeakyRelu", {7}, activation({Activation::kLeakyRelu, 0.3F})},
      {"Tanh", {7}, activation(kTanh)},
      {"Sigmoid", {7}, activation({Activation::kSigmoid})},
      {"Softmax", {2, 4}, NewSoftmax},
      {"Lstm", {4, 2}, lstm({3})},
      {"LstmSequences", {3, 2}, lstm({3, true})},
      {"Gru", {4, 2}, [](const Shape& input) { return NewGru(input, {3}); }},
      {"GruSequences",
       {3, 2},
       [](const Shape& input) { return NewGru(input, {19, true}); }},
      {"Bidirectional",
       {3, 2},
       [](const Shape& input) {
         return NewBidirectional(input, *NewLstm(input, {2, true}),
                                 *NewLstm(input, {2, true}));
       }},
      {"Gelu", {7}, unfused({UnfusedActivation::kGelu})},
      {"Silu", {7}, unfused({UnfusedActivation::kSilu})},
      {"Elu", {7}, unfused({UnfusedActivation::kElu, 0.6F})},
      {"LayerNormalization",
       {2, 19},
       [](const Shape& input) { return NewLayerNormalization(input, 0.001); }},
      {"BatchNormalization",
       {4, 19},
       [](const Shape& input) {
         return NewBatchNormalization(input, 0.001, 0.9);
       }},
      {"CrossEntropy", {5}, dense({3}), {Loss::kCrossEntropy}},
      {"BinaryCrossEntropy", {5}, dense({3}), {Loss::kBinaryCrossEntropy}},
      {"SquaredErrorAfterSigmoid",
       {5},
       dense({3}),
       {Loss::kSquaredError},
       {Activation::kSigmoid}},
      {"AbsoluteError", {5}, dense({3}), {Loss::kAbsoluteError}},
      {"Huber", {5}, dense({3}), {Loss::kHuber, 0.7F}},
  };
}

INSTANTIATE_TEST_SUITE_P(All, GradientTest, testing::ValuesIn(Cases()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep
