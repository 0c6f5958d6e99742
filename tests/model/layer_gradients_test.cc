// Finite-difference checks of every layer and loss, as a job names them.
#include <numeric>

#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/job/outputs.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/model/architecture.h"
#include "common/model/objective.h"
#include "common/nn/replica.h"
#include "tests/devices/test_devices.h"
#include "tests/new_replica.h"
#include "tests/small_jobs.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

constexpr LaneLayout kLayout = {.lanes = 2, .held = {0, 2}, .batch_rows = 3};

struct Case {
  std::string name;
  Shape input;
  std::string layer;
  std::string loss = "mse";
  std::string last_activation = "linear";
  int outputs = 1;
};

void PrintTo(const Case& c, std::ostream* out) { *out << c.name; }

class GradientTest : public testing::TestWithParam<Case> {
 protected:
  // The dense layer in front has the right gradient only if the layer under
  // test has the right dx and carries it back through the activation.
  static v1::JobSpec Job() {
    const Case& c = GetParam();
    return SmallJob(
        {absl::StrFormat(
             "model=[dense: {units: %d, activation: tanh}, reshape: "
             "{target_shape: %s}, {name: x, identity: {}}, %s, flatten, dense: "
             "{units: %d, activation: "
             "%s}]",
             ElementCount(c.input), ShapeText(c.input), c.layer, c.outputs,
             c.last_activation),
         "loss=" + c.loss});
  }

  double MeanLoss(Device& device, const std::vector<float>& weights,
                  std::vector<float>* gradient = nullptr) const {
    const auto replica =
        NewReplica(device, model_, weights,
                   {{{LossOf(OutputsOf(job_)[0].spec)}, Optimizer::Sgd(kRate)},
                    3,
                    kLayout.held})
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
      replica->Update(1);
      const auto moved = replica->ReadWeights().value();
      for (size_t i = 0; i < weights.size(); ++i)
        gradient->push_back((weights[i] - moved[i]) / kRate);
    }
    return std::accumulate(losses.begin(), losses.end(), 0.0) / 3;
  }

  std::vector<float> Weights() const {
    std::vector<float> weights(model_.weight_count());
    for (size_t i = 0; i < weights.size(); ++i) {
      weights[i] = 0.6F * Random(3, Random::kWeights).Signed(i);
    }
    return weights;
  }

  // So large that rounding the moved weights hides nothing of the gradient.
  static constexpr float kRate = 0x1p20F;
  const v1::JobSpec job_ = Job();
  const ModelGraph model_ = BuildArchitecture(job_, Shape{2}).value().model;
};

TEST_P(GradientTest, MatchesFiniteDifferences) {
  const std::vector<float> weights = Weights();
  const std::unique_ptr<Device> cpu = NewCpuDevice(1);
  std::vector<float> gradient;
  MeanLoss(*cpu, weights, &gradient);

  for (size_t tensor = 0; tensor < model_.parameters().size(); ++tensor) {
    if (model_.updates()[tensor]) continue;
    const Parameter& parameter = model_.parameters()[tensor];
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
    std::vector<float> gradient;
    EXPECT_EQ(MeanLoss(*device, Weights(), &gradient), loss) << choice.name;
    EXPECT_EQ(WeightDigest(gradient), WeightDigest(expected)) << choice.name;
  }
  ASSERT_OK(UseCpuTarget(CpuTargets().front()));
}

std::vector<Case> Cases() {
  const std::string dense = "dense: {units: 3}";
  const std::string beside = "{name: d, " + dense + "}, {input: [x, d], ";
  return {
      {"Dense", {5}, dense},
      {"DenseWithoutBiasOverSteps",
       {3, 4},
       "dense: {units: 2, activation: tanh, use_bias: false}"},
      {"DenseRelu", {5}, "dense: {units: 6, activation: relu}"},
      {"ConvValid",
       {5, 4, 2},
       "conv2d: {filters: 3, kernel_size: [3, 2], activation: tanh}"},
      {"ConvValidStrided",
       {6, 5, 2},
       "conv2d: {filters: 2, kernel_size: [3, 2], strides: [2, 3]}"},
      {"ConvSame",
       {4, 3, 2},
       "conv2d: {filters: 2, kernel_size: [2, 3], padding: same, activation: "
       "tanh, use_bias: false}"},
      {"ConvSameStrided",
       {5, 6, 1},
       "conv2d: {filters: 3, kernel_size: 3, strides: 2, padding: same}"},
      {"ConvCausalStrided",
       {6, 2},
       "conv1d: {filters: 3, kernel_size: 2, strides: 2, padding: causal}"},
      {"ConvGroupedAndDilated",
       {5, 4, 4},
       "conv2d: {filters: 6, kernel_size: 2, groups: 2, dilation_rate: [3, 2], "
       "padding: same}"},
      {"Depthwise",
       {5, 4, 3},
       "depthwise_conv2d: {kernel_size: 3, strides: 2, padding: same, "
       "activation: tanh}"},
      {"Separable",
       {6, 2},
       "separable_conv1d: {filters: 3, kernel_size: 2, depth_multiplier: 2}"},
      {"ConvTransposed",
       {2, 3, 2},
       "conv2d_transpose: {filters: 3, kernel_size: 3, strides: 2, padding: "
       "same, activation: tanh}"},
      {"UpSampling", {2, 3, 2}, "up_sampling2d: {size: [3, 2]}"},
      {"UpSamplingBilinear",
       {2, 3, 2},
       "up_sampling2d: {size: [3, 2], interpolation: bilinear}"},
      {"ZeroPadding", {2, 3, 2}, "zero_padding2d: {padding: [[1, 0], [2, 1]]}"},
      {"Cropping", {4, 3, 2}, "cropping2d: {cropping: [[1, 1], [0, 1]]}"},
      {"MaxPooling", {5, 4, 2}, "max_pooling2d"},
      {"MaxPoolingOverlapping",
       {3, 3, 2},
       "max_pooling2d: {pool_size: [2, 3], strides: [1, 2], padding: same}"},
      {"AveragePooling",
       {4, 5, 2},
       "average_pooling2d: {pool_size: [3, 2], strides: [1, 2], padding: "
       "same}"},
      {"Dropout", {12}, "dropout: {rate: 0.4}"},
      {"Relu", {7}, "relu"},
      {"LeakyRelu", {7}, "leaky_relu"},
      {"Tanh", {7}, "tanh"},
      {"Sigmoid", {7}, "sigmoid"},
      {"Softmax", {2, 4}, "softmax"},
      {"Lstm", {4, 2}, "lstm: {units: 3}"},
      {"LstmSequences", {3, 2}, "lstm: {units: 3, return_sequences: true}"},
      {"Gru", {4, 2}, "gru: {units: 3}"},
      {"GruSequences", {3, 2}, "gru: {units: 19, return_sequences: true}"},
      {"Bidirectional",
       {3, 2},
       "bidirectional: {lstm: {units: 2, return_sequences: true}}"},
      {"Gelu", {7}, "gelu"},
      {"Silu", {7}, "silu"},
      {"Elu", {7}, "elu: {alpha: 0.6}"},
      {"LayerNormalization", {2, 19}, "layer_normalization"},
      {"BatchNormalization", {4, 19}, "batch_normalization: {momentum: 0.9}"},
      {"GroupNormalization", {3, 2, 6}, "group_normalization: {groups: 2}"},
      {"RmsNormalization", {2, 5}, "rms_normalization"},
      {"UnitNormalization", {3, 4}, "unit_normalization: {axis: 1}"},
      {"SpatialDropout", {2, 9}, "spatial_dropout1d: {rate: 0.3}"},
      {"Residual", {2, 3}, "residual: [dense: {units: 3, activation: selu}]"},
      {"SharedWeights",
       {3},
       "{name: d, dense: {units: 3, activation: mish}}, {same_weights_as: d}"},
      {"Multiply", {2, 3}, beside + "multiply: {}}"},
      {"Maximum", {2, 3}, beside + "maximum: {}}"},
      {"Concatenate", {2, 3}, beside + "concatenate: {axis: 1}}"},
      {"Dot", {2, 3}, beside + "dot: {axes: 2, normalize: true}}"},
      {"CrossAttention",
       {3, 3},
       // Without larger values, the keys' gradients drown in rounding.
       "{name: d, rescaling: {scale: 5}}, {name: e, dense: {units: 2}}, "
       "{input: [d, e], multi_head_attention: {num_heads: 2, key_dim: 2, "
       "use_bias: false, use_causal_mask: true, dropout: 0.2}}"},
      {"PositionEmbedding", {3, 2}, "position_embedding: {sequence_length: 4}"},
      {"PermuteAndSlice",
       {2, 5},
       "permute: [2, 1], slice: {axis: 1, step: -2}"},
      {"CrossEntropy", {5}, dense, "cross_entropy", "linear", 4},
      {"SmoothedFocalCrossEntropy",
       {5},
       dense,
       "{focal: {label_smoothing: 0.2, gamma: 1.5}}",
       "softmax",
       4},
      {"BinaryFocalCrossEntropy", {5}, dense, "binary_focal_cross_entropy"},
      {"Quantile", {5}, dense, "{quantile: 0.8}"},
      {"Poisson", {5}, dense, "poisson", "softplus"},
      {"BinaryCrossEntropy", {5}, dense, "binary_cross_entropy"},
      {"SquaredErrorAfterSigmoid", {5}, dense, "mse", "sigmoid"},
      {"AbsoluteError", {5}, dense, "mae"},
      {"Huber", {5}, dense, "{huber: {delta: 0.7}}"},
  };
}

INSTANTIATE_TEST_SUITE_P(All, GradientTest, testing::ValuesIn(Cases()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep
