// What a step does round the model: the loss, the regularizers, clipping and
// decay, and chunks when memory is short.
#include "common/nn/replica.h"

#include <cmath>
#include <vector>

#include "common/base/digest.h"
#include "tests/devices/test_devices.h"
#include "tests/new_replica.h"
#include "tests/nn/workloads.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

using testing::FloatNear;
using testing::Pointwise;

class ReplicaTest : public DeviceTest {
 protected:
  struct Scored {
    float loss;
    float slope;
  };

  Scored Score(Loss loss, float output, float label) {
    ModelGraph model({1});
    model.set_outputs({model.input() + model.AddWeight({"bias", {1}})});
    const auto replica =
        *NewReplica(device(), model, {0}, {{{loss}, Optimizer::Sgd(1)}});
    replica->NextBatch().features[0] = output;
    replica->NextBatch().labels[0] = label;
    replica->Stage(1);
    replica->ForwardBackward({.batch_rows = 1});
    return {replica->Finish()->losses[0], replica->ReadGradients()->front()};
  }

  // One step of SGD at the rate 0.5, for the tensors {1, -2} and {0}. Their
  // gradients are the three inputs.
  std::vector<float> Step(const std::vector<float>& inputs,
                          const DecayAndClipping& options, float l1 = 0,
                          float l2 = 0) {
    ModelGraph model({3});
    const std::vector<Value> weights = {
        model.AddWeight({.name = "first", .shape = {2}, .l1 = l1, .l2 = l2}),
        model.AddWeight({.name = "second", .shape = {1}, .l1 = l1})};
    model.set_outputs({ReduceSum(model.input() * Concat(weights, 0), 0, 1)});
    Optimizer optimizer = Optimizer::Sgd(1);
    optimizer.decay_and_clipping = options;
    const auto replica =
        *NewReplica(device(), model, {1, -2, 0},
                    {{{Loss{Loss::kAbsoluteError}}, optimizer}});
    EXPECT_FLOAT_EQ(*replica->Penalty(), 3 * l1 + 5 * l2);
    std::ranges::copy(inputs, replica->NextBatch().features.begin());
    replica->NextBatch().labels[0] = -1e37F;
    replica->Stage(1);
    replica->ForwardBackward({.batch_rows = 1});
    replica->Update(1, /*factor=*/0.5);
    const absl::Span<const float> moved = *replica->ReadWeights();
    return {moved.begin(), moved.end()};
  }
};

TEST_P(ReplicaTest, LossesHaveKerasValues) {
  EXPECT_EQ(Score({Loss::kSquaredError}, 1, 4).loss, 9);
  EXPECT_EQ(Score({Loss::kAbsoluteError}, 1, 4).loss, 3);
  EXPECT_EQ(Score({Loss::kHuber, 2}, 1, 2).loss, 0.5);
  EXPECT_EQ(Score({Loss::kHuber, 2}, 1, 4).loss, 4);
  EXPECT_NEAR(Score({Loss::kBinaryCrossEntropy}, 2, 1).loss,
              std::log1p(std::exp(-2)), 1e-7);
  EXPECT_EQ(Score({Loss::kBinaryCrossEntropy}, 200, 0).loss, 200);
}

TEST_P(ReplicaTest, BinaryCrossEntropyHasItsSlopeAtZero) {
  EXPECT_EQ(Score({Loss::kBinaryCrossEntropy}, 0, 0).slope, 0.5);
  EXPECT_EQ(Score({Loss::kBinaryCrossEntropy}, 0, 1).slope, -0.5);
}

// A loss that swallowed a NaN would let a broken run look healthy.
TEST_P(ReplicaTest, LossesPassNanOn) {
  for (int kind = Loss::kCrossEntropy; kind <= Loss::kHuber; ++kind) {
    EXPECT_TRUE(std::isnan(Score({static_cast<Loss::Kind>(kind)}, NAN, 0).loss))
        << kind;
  }
}

TEST_P(ReplicaTest, RegularizesClipsAndDecaysAsKerasDoes) {
  const auto is = [](const std::vector<float>& values) {
    return Pointwise(FloatNear(1e-6), values);
  };
  const std::vector<float> inputs = {3, -4, 12};
  EXPECT_THAT(Step(inputs, {}), is({-0.5, 0, -6}));
  EXPECT_THAT(Step(inputs, {}, 0.5, 0.25), is({-1, 0.75, -6}));
  EXPECT_THAT(Step(inputs, {.weight_decay = 0.5}), is({-0.75, 0.5, -6}));
  EXPECT_THAT(Step(inputs, {.clipnorm = 10}), is({-0.5, 0, -5}));
  EXPECT_THAT(Step(inputs, {.clipvalue = 3.5}), is({-0.5, -0.25, -1.75}));
  EXPECT_THAT(Step(inputs, {.global_clipnorm = 6.5}), is({0.25, -1, -3}));
  // The regularizers' gradients are clipped with the rest.
  EXPECT_THAT(Step(inputs, {.clipvalue = 3.5}, 1), is({-0.75, -0.25, -1.75}));
  EXPECT_THAT(Step({0, 0, 0}, {.global_clipnorm = 1}), is({1, -2, 0}));
  // These gradients have exploded, and their squares are beyond a float.
  EXPECT_THAT(Step({3e30, -4e30, 12e30}, {.global_clipnorm = 6.5}),
              is({0.25, -1, -3}));
}

TEST_P(ReplicaTest, LessMemoryGivesSmallerChunksAndTheSameBits) {
  const Workload workload = Workloads().front();
  const ModelGraph model = workload.build();
  const LaneLayout layout = {8, {0, 8}, 3, 1003};
  std::vector<int64_t> chunk_rows;
  std::vector<std::string> digests;
  for (const int64_t bytes : {1 << 20, 1 << 17, 1 << 14, 0}) {
    ASSERT_OK_AND_ASSIGN(const auto replica,
                         NewReplica(device(), model, model.InitialWeights(1),
                                    {{{workload.loss}, workload.optimizer},
                                     layout.rows(),
                                     layout.held,
                                     bytes}));
    chunk_rows.push_back(replica->chunks().rows);
    if (bytes > 0) {
      EXPECT_LE(replica->programs().WorkspaceFloats(replica->chunks()) * 4,
                bytes);
    }
    FillWithNoise(workload, 1, layout.rows(), *replica);
    replica->Stage(layout.rows());
    replica->ForwardBackward(layout);
    replica->Update(1);
    ASSERT_OK(replica->Finish());
    FillWithNoise(workload, 2, layout.rows(), *replica);
    replica->Stage(layout.rows());
    replica->Evaluate();
    digests.push_back(WeightDigest(replica->Finish()->losses) +
                      WeightDigest(*replica->ReadSlots()));
  }
  EXPECT_THAT(chunk_rows, testing::ElementsAre(1003, 504, 16, 1));
  EXPECT_THAT(digests, testing::Each(digests[0]));
}

INSTANTIATE_TEST_SUITE_P(All, ReplicaTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep
