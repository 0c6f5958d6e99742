// The values, shapes and refusals of the layers that work along steps or over
// images. The numbers are chosen so that each term shows in a result's digits.
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/model/single_layer.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using ImageLayersTest = SingleLayerTest;

// 1, 2, ..., last.
std::vector<float> UpTo(int last) {
  std::vector<float> numbers(last);
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

// The layer on steps of one value each. Those that hold a 9 are masked.
ModelGraph Masked(const std::string& yaml, int64_t steps) {
  ModelGraph model({steps, 1});
  const Value mask = Less(Reshape(model.input(), {steps}), 9);
  EXPECT_EQ(AddAlone(yaml, {"layer", {mask}}, model), absl::OkStatus()) << yaml;
  return model;
}

TEST_P(ImageLayersTest, DilationSpreadsTheTaps) {
  const std::string conv =
      "conv1d: {filters: 1, kernel_size: 2, dilation_rate: 3, use_bias: false, "
      "padding: ";
  const auto with = [&](const std::string& padding) {
    return Forward(Alone(conv + padding + "}", {5, 1}), {10, 1}, UpTo(5));
  };
  EXPECT_THAT(with("valid"), ElementsAre(14, 25));
  EXPECT_THAT(with("same"), ElementsAre(3, 14, 25, 30, 40));
  EXPECT_THAT(with("causal"), ElementsAre(1, 2, 3, 14, 25));
}

TEST_P(ImageLayersTest, EachGroupOfChannelsFeedsItsOwnFilters) {
  EXPECT_THAT(Forward(Alone("conv2d: {filters: 4, kernel_size: 1, groups: 2, "
                            "use_bias: false}",
                            {1, 1, 4}),
                      UpTo(8), {1, 10, 100, 1000}),
              ElementsAre(51, 62, 7300, 8400));
}

TEST_P(ImageLayersTest, DepthwiseKeepsAChannelsCopiesTogether) {
  // The kernel is [2 taps, 2 channels, 2 copies], and the rest comes after it.
  const std::vector<float> x = {1, 100, 10, 1000};
  EXPECT_THAT(
      Forward(Alone("depthwise_conv1d: {kernel_size: 2, depth_multiplier: 2}",
                    {2, 2}),
              UpTo(12), x),
      ElementsAre(51 + 9, 62 + 10, 7300 + 11, 8400 + 12));
  EXPECT_THAT(Forward(Alone("separable_conv1d: {filters: 1, kernel_size: 2, "
                            "depth_multiplier: 2}",
                            {2, 2}),
                      UpTo(13), x),
              ElementsAre(51 * 9 + 62 * 10 + 7300 * 11 + 8400 * 12 + 13));
}

TEST_P(ImageLayersTest, TransposedConvolutionStampsItsKernel) {
  const auto with = [&](const std::string& options, int taps) {
    return Forward(
        Alone(absl::StrFormat("conv1d_transpose: {filters: 1, use_bias: false, "
                              "kernel_size: %d, %s}",
                              taps, options),
              {2, 1}),
        UpTo(taps), {1, 10});
  };
  EXPECT_THAT(with("strides: 2", 3), ElementsAre(1, 2, 13, 20, 30));
  EXPECT_THAT(with("strides: 2, padding: same", 3), ElementsAre(1, 2, 13, 20));
  EXPECT_THAT(with("strides: 2, padding: same", 4), ElementsAre(2, 13, 24, 30));
  EXPECT_THAT(with("strides: 3", 2), ElementsAre(1, 2, 0, 10, 20, 0));
  EXPECT_THAT(with("dilation_rate: 3", 2), ElementsAre(1, 10, 0, 2, 20));
}

TEST_P(ImageLayersTest, UpSamplingRepeatsOrBlends) {
  EXPECT_THAT(Forward(Alone("up_sampling1d", {2, 2}), {}, UpTo(4)),
              ElementsAre(1, 2, 1, 2, 3, 4, 3, 4));
  EXPECT_THAT(
      Forward(Alone("up_sampling2d: {size: [1, 3]}", {2, 1, 1}), {}, {1, 2}),
      ElementsAre(1, 1, 1, 2, 2, 2));
  EXPECT_THAT(
      Forward(Alone("up_sampling2d: {interpolation: bilinear}", {2, 2, 1}), {},
              {0, 4, 40, 44}),
      ElementsAre(0, 1, 3, 4, 10, 11, 13, 14, 30, 31, 33, 34, 40, 41, 43, 44));
  EXPECT_THAT(
      Forward(Alone("up_sampling2d: {size: [1, 3], interpolation: bilinear}",
                    {1, 3, 1}),
              {}, {0, 3, 9}),
      testing::Pointwise(testing::FloatNear(1e-5F),
                         {0, 0, 1, 2, 3, 5, 7, 9, 9}));
}

TEST_P(ImageLayersTest, PaddingAndCroppingTakeTheirSidesInKerasOrder) {
  EXPECT_THAT(
      Forward(Alone("zero_padding1d: {padding: [2, 1]}", {2, 1}), {}, {1, 2}),
      ElementsAre(0, 0, 1, 2, 0));
  EXPECT_THAT(
      Forward(Alone("zero_padding2d: {padding: [[1, 0], [0, 2]]}", {1, 1, 1}),
              {}, {7}),
      ElementsAre(0, 0, 0, 7, 0, 0));
  EXPECT_THAT(Forward(Alone("cropping1d", {4, 1}), {}, UpTo(4)),
              ElementsAre(2, 3));
  EXPECT_THAT(
      Forward(Alone("cropping2d: {cropping: [1, 0]}", {3, 3, 1}), {}, UpTo(9)),
      ElementsAre(4, 5, 6));
  EXPECT_THAT(
      Forward(Alone("cropping2d: {cropping: [[0, 1], [2, 0]]}", {3, 3, 1}), {},
              UpTo(9)),
      ElementsAre(3, 6));
}

TEST_P(ImageLayersTest, OnlyTheAverageOverStepsHeedsAMask) {
  const ModelGraph mean = Masked("global_average_pooling1d", 4);
  EXPECT_THAT(Forward(mean, {}, {9, -1, 9, -4}), ElementsAre(-2.5));
  EXPECT_THAT(Forward(mean, {}, {9, 9, 9, 9}), ElementsAre(0));
  EXPECT_THAT(Forward(Masked("global_max_pooling1d", 2), {}, {9, -1}),
              ElementsAre(9));
}

TEST_P(ImageLayersTest, RecurrentLayersSkipMaskedSteps) {
  const std::vector<float> padded = {9, 0.5, 9, 9, -1, 9};
  for (const std::string cell : {"lstm", "gru"}) {
    // The outputs with the padding, and without it.
    const auto run = [&](const std::string& yaml) {
      const ModelGraph plain = Alone(yaml, {2, 1});
      const FloatPages initial = plain.InitialWeights(1);
      const std::vector weights(initial.data(),
                                initial.data() + initial.size());
      return std::pair(Forward(Masked(yaml, 6), weights, padded),
                       Forward(plain, weights, {0.5, -1}));
    };
    const std::string last = cell + ": {units: 1}";
    const std::string all = cell + ": {units: 1, return_sequences: true}";
    for (const std::string& yaml : {last, "bidirectional: {" + last + "}"}) {
      const auto [masked, plain] = run(yaml);
      EXPECT_EQ(masked, plain) << yaml;
    }
    const auto [repeated, h] = run(all);
    EXPECT_THAT(repeated, ElementsAre(0, h[0], h[0], h[0], h[1], h[1])) << cell;
    const auto [zeroed, both] = run("bidirectional: {" + all + "}");
    EXPECT_THAT(zeroed, ElementsAre(0, 0, both[0], both[1], 0, 0, 0, 0, both[2],
                                    both[3], 0, 0))
        << cell;
  }
}

INSTANTIATE_TEST_SUITE_P(All, ImageLayersTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

TEST(ImageLayerShapesTest, FollowKeras) {
  struct Expected {
    std::string layer;
    Shape output;
    std::string weights;
  };
  const Expected cases[] = {
      {"conv2d: {filters: 6, kernel_size: [3, 2], groups: 2, dilation_rate: 2}",
       {1, 5, 6},
       "kernel[3, 2, 2, 6] bias[6] "},
      {"depthwise_conv2d: {kernel_size: 3, strides: 2, depth_multiplier: 2}",
       {2, 3, 8},
       "kernel[3, 3, 4, 2] bias[8] "},
      {"separable_conv2d: {filters: 5, kernel_size: 3, padding: same}",
       {5, 7, 5},
       "depthwise_kernel[3, 3, 4, 1] pointwise_kernel[1, 1, 4, 5] bias[5] "},
      {"conv2d_transpose: {filters: 3, kernel_size: [3, 1], strides: 2}",
       {11, 14, 3},
       "kernel[3, 1, 3, 4] bias[3] "},
      {"zero_padding2d", {7, 9, 4}},
      {"cropping2d", {5, 7, 4}},
      {"global_max_pooling2d: {keepdims: true}", {1, 1, 4}}};
  for (const Expected& expected : cases) {
    const ModelGraph model = Alone(expected.layer, {5, 7, 4});
    EXPECT_EQ(model.outputs()[0].shape(), expected.output) << expected.layer;
    std::string weights;
    for (const Parameter& each : model.parameters()) {
      absl::StrAppend(&weights, each.name.substr(each.name.find('/') + 1),
                      ShapeText(each.shape), " ");
    }
    EXPECT_EQ(weights, expected.weights);
  }
}

TEST(ImageLayerShapesTest, DepthwiseKeysReachTheirKernels) {
  const std::string keys =
      "kernel_size: 1, depthwise_initializer: ones, depthwise_regularizer: "
      "{l2: 0.5}}";
  for (const char* layer :
       {"depthwise_conv1d: {", "separable_conv1d: {filters: 1, "}) {
    const ModelGraph model = Alone(layer + keys, {3, 1});
    EXPECT_EQ(model.InitialWeights(1)[0], 1) << layer;
    EXPECT_NE(model.InitialWeights(1)[1], 1) << layer;
    EXPECT_EQ(model.parameters()[0].l2, 0.5) << layer;
    EXPECT_EQ(model.parameters()[1].l2, 0) << layer;
  }
}

TEST(ImageLayerShapesTest, RefusalsNameTheCauseAndTheFix) {
  struct Refusal {
    std::string layer;
    Shape input;
    std::string message;
  };
  const Refusal cases[] = {
      {"conv2d: {filters: 6, kernel_size: 1, groups: 3}",
       {2, 2, 4},
       "4 channels of its input [2, 2, 4] into 3 groups; set groups"},
      {"conv1d_transpose: {filters: 3, kernel_size: 1, groups: 2}",
       {2, 4},
       "has no groups"},
      {"conv1d: {filters: 3, kernel_size: 1, groups: 2}",
       {2, 4},
       "cannot split its 3 filters"},
      {"up_sampling1d: {interpolation: bilinear}",
       {3, 1},
       "only up_sampling2d"},
      {"depthwise_conv2d: {kernel_size: 2, dilation_rate: 3}",
       {3, 9, 1},
       "4 x 4 dilated window does not fit its input of [3, 9, 1]"},
      {"conv1d: {filters: 1, kernel_size: 1, dilation_rate: [1, 2]}",
       {3, 1},
       "one number for dilation_rate"},
      {"separable_conv1d: {filters: 1, kernel_size: 1, padding: causal}",
       {3, 1},
       "only conv1d"},
      {"conv1d_transpose: {filters: 1, kernel_size: 1, strides: 4096}",
       {1 << 20, 1},
       "use smaller strides"},
      {"up_sampling2d: {size: 4096}", {64, 64, 1}, "past the limit"},
      {"up_sampling2d: {size: 4096, interpolation: bilinear}",
       {2, 1 << 20, 1},
       "past the limit"},
      {"up_sampling2d", {3, 1}, "[height, width, channels], but gets [3, 1]"},
      {"up_sampling1d: {size: [2, 2]}", {3, 1}, "one number for size"},
      {"zero_padding1d", {3}, "[steps, values], but gets [3]"},
      {"zero_padding2d: {padding: [1, 2, 3]}", {3, 3, 1}, "has 3 numbers"},
      {"cropping1d: {cropping: [1, 1, 1, 1]}", {9, 1}, "or [before, after]"},
      {"cropping2d: {cropping: [1, 2]}",
       {3, 4, 1},
       "from the 4 columns of its input [3, 4, 1] leaves none; crop less"}};
  for (const Refusal& refusal : cases) {
    ModelGraph model(refusal.input);
    EXPECT_THAT(AddAlone(refusal.layer, {"layer"}, model),
                IsBadInput(refusal.message));
  }
}

}  // namespace
}  // namespace lockstep
