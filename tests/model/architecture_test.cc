#include "common/model/architecture.h"

#include <string>
#include <vector>

#include "common/kernels/cpu/cpu_device.h"
#include "common/nn/replica.h"
#include "tests/small_jobs.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

absl::StatusOr<Architecture> Build(const std::string& model,
                                   std::vector<std::string> more = {},
                                   int width = 1) {
  more.push_back("model=" + model);
  return BuildArchitecture(SmallJob(more), Shape{width});
}

// The output for x = -1, with every weight 1 and no bias.
float OutputOf(const std::string& model, const std::string& loss = "mse") {
  const auto device = NewCpuDevice(1);
  const auto replica = *Replica::Create(
      *device, Build(model, {"loss=" + loss}).value().network, {1}, {});
  replica->NextBatch().features[0] = -1;
  replica->Stage(1);
  replica->Evaluate();
  return replica->Finish()->outputs[0];
}

TEST(ArchitectureTest, ShapesNamesAndWeightsAreKerass) {
  ASSERT_OK_AND_ASSIGN(const Architecture built,
                       Build("[conv2d: {filters: 4, kernel_size: [3, 2], "
                             "strides: 2, padding: same}, average_pooling2d, "
                             "reshape: {target_shape: [-1, 4]}, dense: {units: "
                             "2, use_bias: false}, flatten, dense: {units: 1}]",
                             {"data.shape=[9, 7, 3]"}, 189));
  EXPECT_THAT(
      built.layers,
      ElementsAre(FieldsAre("conv2d", Shape{5, 4, 4}, 76, testing::_),
                  FieldsAre("average_pooling2d", Shape{2, 2, 4}, 0, testing::_),
                  FieldsAre("reshape", Shape{4, 4}, 0, testing::_),
                  FieldsAre("dense", Shape{4, 2}, 8, testing::_),
                  FieldsAre("flatten", Shape{8}, 0, testing::_),
                  FieldsAre("dense_1", Shape{1}, 9, testing::_)));
}

TEST(ArchitectureTest, LeakyReluHasKerassTwoDefaults) {
  EXPECT_EQ(
      OutputOf("[dense: {units: 1, use_bias: false, activation: leaky_relu}]"),
      -0.2F);
  EXPECT_EQ(OutputOf("[dense: {units: 1, use_bias: false}, leaky_relu]"),
            -0.3F);
}

TEST(ArchitectureTest, OnlyAClassifierLeavesItsSigmoidToTheLoss) {
  const std::string model = "[dense: {units: 1, use_bias: false}, sigmoid]";
  EXPECT_EQ(OutputOf(model, "binary_cross_entropy"), -1);
  EXPECT_NEAR(OutputOf(model), 0.268941, 1e-6);
}

TEST(ArchitectureTest, KnowsWhetherTheLastLayerIsLinear) {
  EXPECT_TRUE(Build("[relu, dense: {units: 1}, flatten]")->ends_linear);
  EXPECT_FALSE(Build("[dense: {units: 1}, relu, flatten]")->ends_linear);
  EXPECT_FALSE(Build("[lstm: {units: 1}]", {"data.shape=[1, 1]"})->ends_linear);
}

TEST(ArchitectureTest, NamesTheLayerThatDoesNotFit) {
  EXPECT_THAT(
      Build("[relu, conv2d: {filters: 1, kernel_size: 3}]"),
      IsBadInput(
          "model[1].conv2d: needs an input of [height, width, channels]"));
  EXPECT_THAT(Build("[max_pooling2d]", {"data.shape=[1, 1, 1]"}),
              IsBadInput("window does not fit"));
  EXPECT_THAT(Build("[dense: {units: 1}]", {"data.shape=[2, 2]"}, 5),
              IsBadInput("data.shape: [2, 2] does not multiply to the 5"));
  EXPECT_THAT(Build("[dense: {units: 1}]", {"data.shape=[2, 2]"}, 4),
              IsBadInput("put a flatten or global pooling layer"));
  EXPECT_THAT(Build("[dense: {units: 2}]"), IsBadInput("the loss mse needs 1"));
  EXPECT_THAT(Build("[dense: {units: 1}]", {"loss=cross_entropy"}),
              IsBadInput("use binary_cross_entropy"));
  EXPECT_THAT(Build("[dense: {units: 1}, softmax]", {"loss=bce"}),
              IsBadInput("always 1"));
  EXPECT_THAT(Build("[dense: {units: 1}]", {"loss.bce.from_logits=false"}),
              IsBadInput("disagrees with the model"));
  EXPECT_THAT(Build("[flatten]"), IsBadInput("has no weights"));
  EXPECT_THAT(Build("[dense: {units: 2000000000}]"),
              IsBadInput("past the limit"));
}

}  // namespace
}  // namespace lockstep
