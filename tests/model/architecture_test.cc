#include "common/model/architecture.h"

#include <cmath>
#include <string>
#include <tuple>
#include <vector>

#include "common/kernels/cpu/cpu_device.h"
#include "common/layers/layer.h"
#include "common/model/graph_limits.h"
#include "common/nn/replica.h"
#include "tests/new_replica.h"
#include "tests/small_jobs.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::Not;

absl::StatusOr<Architecture> Build(const std::string& model,
                                   std::vector<std::string> more = {},
                                   int width = 1) {
  more.push_back("model=" + model);
  return BuildArchitecture(SmallJob(more), Shape{width});
}

// The output for x = -1, with every weight 1 and no bias.
float OutputOf(const std::string& model, const std::string& loss = "mse") {
  const auto device = NewCpuDevice(1);
  const auto replica = *NewReplica(
      *device, Build(model, {"loss=" + loss}).value().model, {1}, {{{Loss()}}});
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
  std::vector<std::tuple<std::string, Shape, int64_t>> layers;
  for (const LayerSummary& layer : built.model.layers())
    layers.emplace_back(layer.name, layer.output.shape(), layer.weights);
  EXPECT_THAT(layers,
              ElementsAre(FieldsAre("input", Shape{9, 7, 3}, 0),
                          FieldsAre("conv2d", Shape{5, 4, 4}, 76),
                          FieldsAre("average_pooling2d", Shape{2, 2, 4}, 0),
                          FieldsAre("reshape", Shape{4, 4}, 0),
                          FieldsAre("dense", Shape{4, 2}, 8),
                          FieldsAre("flatten", Shape{8}, 0),
                          FieldsAre("dense_1", Shape{1}, 9)));
}

TEST(ArchitectureTest, EveryKindOfLayerHasItsFunction) {
  const auto& kinds = *v1::Layer::descriptor()->FindOneofByName("kind");
  for (int i = 0; i < kinds.field_count(); ++i) {
    // The wiring leaves nothing of it but its layers.
    if (kinds.field(i)->number() == v1::Layer::kRepeat) continue;
    v1::Layer spec;
    v1::Layer::GetReflection()->MutableMessage(&spec, kinds.field(i));
    ModelGraph model({1});
    LayerContext layer(spec, {}, model);
    EXPECT_THAT(LayerKind::Add(spec, {}, layer).status().code(),
                Not(absl::StatusCode::kUnimplemented))
        << kinds.field(i)->name();
  }
}

TEST(ArchitectureTest, FirstWeightsDoNotDependOnTheOtherLayers) {
  const FloatPages alone =
      Build("[dense: {units: 1}]", {}, 5)->model.InitialWeights(3);
  const FloatPages second =
      Build("[layer_normalization, dense: {units: 1}]", {}, 5)
          ->model.InitialWeights(3);
  EXPECT_EQ(second.span().last(6), alone.span());
}

TEST(ArchitectureTest, TheLongestModelsAreWithinTheGraphsLimits) {
  for (const std::string layer :
       {"batch_normalization",
        "bidirectional: {lstm: {units: 1, return_sequences: true}}",
        "conv1d: {filters: 2, kernel_size: 1, activation: elu}"}) {
    std::string model = "[";
    for (int i = 0; i < 998; ++i) model += layer + ", ";
    ASSERT_OK_AND_ASSIGN(
        const Architecture built,
        Build(model + "flatten, dense: {units: 1}]", {"data.shape=[2, 2]"}, 4));
    EXPECT_EQ(CheckGraphLimits(built.model), absl::OkStatus());
  }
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
  EXPECT_TRUE(Build("[relu, dense: {units: 1}, flatten]")->ends[0].linear);
  EXPECT_FALSE(Build("[dense: {units: 1}, relu, flatten]")->ends[0].linear);
  EXPECT_FALSE(
      Build("[lstm: {units: 1}]", {"data.shape=[1, 1]"})->ends[0].linear);
}

TEST(ArchitectureTest, ProbabilitiesThatAreJoinedBecomeLogitsAgain) {
  const std::string model =
      "[{name: d, dense: {units: 1, use_bias: false}}, {name: a, sigmoid: {}}, "
      "{input: d, activation: {relu: {negative_slope: 3}}}, {name: b, sigmoid: "
      "{}}, {input: [a, b], average: {}}]";
  const double p = (1 / (1 + std::exp(1.0)) + 1 / (1 + std::exp(3.0))) / 2;
  EXPECT_NEAR(OutputOf(model, "binary_cross_entropy"), std::log(p / (1 - p)),
              1e-5);
}

TEST(ArchitectureTest, ArithmeticOnProbabilitiesIsNeverTakenForLogits) {
  const std::string two =
      "[{name: a, dense: {units: 1, use_bias: false, activation: sigmoid}}, ";
  const double p = std::pow(1 / (1 + std::exp(1.0)), 2);
  EXPECT_NEAR(OutputOf(two + "{input: [a, a], math: multiply}]", "bce"),
              std::log(p / (1 - p)), 1e-5);
  const std::string halved =
      two + "{input: [a, a], add: {}}, rescaling: {scale: 0.5}]";
  EXPECT_THAT(Build(halved, {"loss=bce"}), IsBadInput("say what that gives"));
  EXPECT_NEAR(OutputOf(halved, "{bce: {from_logits: false}}"), -1, 1e-5);
}

TEST(ArchitectureTest, ASumIsLinearOnlyIfOneOfItsTermsIs) {
  const auto sum_with = [](const std::string& activation) {
    return "[{name: a, dense: {units: 1, activation: softplus}}, {name: b, "
           "dense: {units: 1, activation: " +
           activation + "}}, {input: [a, b], add: {}}]";
  };
  EXPECT_TRUE(Build(sum_with("linear"))->ends[0].linear);
  EXPECT_FALSE(Build(sum_with("relu"), {"loss=poisson"})->ends[0].linear);
}

TEST(ArchitectureTest, ASoftmaxAlongTheStepsSkipsThoseThatAreMasked) {
  ASSERT_OK_AND_ASSIGN(
      const Architecture built,
      Build("[masking, dense: {units: 1, use_bias: false}, softmax: {axis: 1}, "
            "reshape: [3]]",
            {"data.shape=[3, 1]", "data.label=[a, b, c]"}, 3));
  const auto device = NewCpuDevice(1);
  const auto replica = *NewReplica(*device, built.model, {1}, {{{Loss()}}});
  std::ranges::copy(std::vector<float>{2, 0, 2},
                    replica->NextBatch().features.begin());
  replica->Stage(1);
  replica->Evaluate();
  EXPECT_THAT(replica->Finish()->outputs, ElementsAre(0.5, 0, 0.5));
}

TEST(ArchitectureTest, ALayerThatReadsAClassifiersOutputGetsItsProbabilities) {
  ASSERT_OK_AND_ASSIGN(
      const Architecture built,
      Build("[{name: a, dense: {units: 1, use_bias: false, activation: "
            "sigmoid}}, {name: b, rescaling: {scale: 2}}]",
            {"loss=", "data.label=",
             "outputs=[{input: a, label: y, loss: bce}, {input: b, label: z, "
             "loss: mse}]"}));
  const auto device = NewCpuDevice(1);
  const auto replica =
      *NewReplica(*device, built.model, {1}, {{{Loss(), Loss()}}});
  replica->NextBatch().features[0] = -1;
  replica->Stage(1);
  replica->Evaluate();
  EXPECT_THAT(replica->Finish()->outputs,
              ElementsAre(-1, testing::FloatNear(2 * 0.268941, 1e-6)));
}

TEST(ArchitectureTest, ShapesThatDoNotFitComeWithTheLayersNames) {
  const std::string two =
      "[{name: a, dense: {units: 3}}, {name: b, dense: {units: 4}}, ";
  EXPECT_THAT(Build(two + "{input: [a, b], add: {}}]"),
              IsBadInput("model[2].add: the shapes [3] and [4] do not fit"));
  EXPECT_THAT(Build(two + "{name: c, input: [a, b], dot: {axes: 1}}]"),
              IsBadInput("(c reads a [3] and b [4])"));
  EXPECT_THAT(Build(two + "{input: [a, b], dense: {units: 1}}]"),
              IsBadInput("takes 1 input, but has 2; join them first"));
  EXPECT_THAT(Build(two + "concatenate]"),
              IsBadInput("needs at least 2 inputs"));
  EXPECT_THAT(Build(two + "{same_weights_as: b}]"),
              IsBadInput("needs a kernel of [4, 4], but that of b is [3, 4]"));
  EXPECT_THAT(
      Build("[repeat: {times: 2, layers: [residual: [dense: {units: 2}]]}]"),
      IsBadInput("model[0].repeat.layers[0].residual: its layers turn [1] into "
                 "[2]"));
  EXPECT_THAT(Build(two + "slice: {axis: 0, index: 1}]"),
              IsBadInput("has no axis 0"));
}

TEST(ArchitectureTest, RefusesWhatCouldNotTrainAsWritten) {
  EXPECT_THAT(Build("[{trainable: false, dense: {units: 1}}]"),
              IsBadInput("no layer is trainable"));
  EXPECT_THAT(Build("[dense: {units: 1}]",
                    {"optimizer.adamw.exclude_from_weight_decay=beta"}),
              IsBadInput("no weight is called \"beta\""));
  EXPECT_THAT(
      Build("[{name: a, dense: {units: 1}}, {same_weights_as: a, dense: "
            "{units: 1, kernel_regularizer: {l2: 1}}}]"),
      IsBadInput("another regularizer than a does"));
  EXPECT_THAT(Build("[dense: {units: 1}]", {"loss=cosine_similarity"}),
              IsBadInput("is always 1 or -1"));
  EXPECT_THAT(Build("[dense: {units: 1}]", {"loss=poisson"}),
              IsBadInput("needs values above 0"));
  EXPECT_THAT(
      Build("[slice: {index: 0}, embedding: {input_dim: 3, output_dim: 1}]"),
      IsBadInput("whose values are scaled"));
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
