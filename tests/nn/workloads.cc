#include "tests/nn/workloads.h"

#include <algorithm>
#include <bit>
#include "tests/new_replica.h"

namespace lockstep {
namespace {

Value Weight(ModelGraph& model, const Shape& shape, Initializer initializer) {
  return model.AddWeight({"weight", shape, initializer});
}

Value Dense(ModelGraph& model, Value x, int64_t units) {
  const Value kernel = Weight(model, {x.size(-1), units}, kGlorotUniform);
  return MatMul(x, kernel) + Weight(model, {units}, {});
}

ModelGraph Mlp() {
  ModelGraph model({11});
  for (const int units : {32, 16, 1}) {
    model.set_outputs(
        {LeakyRelu(Dense(model, model.outputs()[0], units), 0.3F)});
  }
  return model;
}

ModelGraph Digits(bool pooled, int units) {
  ModelGraph model({28, 28, 1});
  const Value kernel = Weight(model, {3, 3, 1, 32}, kGlorotUniform);
  Value x = Convolution(model.input(), kernel,
                        {.output = {26, 26}, .window = {3, 3}});
  x = Relu(x + Weight(model, {32}, {}));
  if (pooled) {
    x = Pool(x, Pooling::kMax,
             {.output = {13, 13}, .window = {2, 2}, .stride = {2, 2}});
  }
  x = Relu(Dense(model, Reshape(x, {x.count()}), units));
  model.set_outputs({Dense(model, x, 10)});
  return model;
}

ModelGraph Forecaster() {
  ModelGraph model({48, 7});
  const std::vector<Value> weights = {
      Weight(model, {7, 256}, kGlorotUniform),
      Weight(model, {64, 256}, {Initializer::kOrthogonal}),
      Weight(model, {1, 256}, {Initializer::kUnitForgetBias})};
  model.set_outputs(
      {Dense(model, Lstm(model.input(), Concat(weights, 0), false), 1)});
  return model;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Replica>> Workload::NewReplica(
    Device& device, int64_t max_rows, LaneRange held) const {
  const ModelGraph model = build();
  // The weights have no names of their own, so their order keys them.
  std::vector<float> weights(model.weight_count());
  for (size_t i = 0; i < model.parameters().size(); ++i) {
    const Parameter& parameter = model.parameters()[i];
    Initialize(parameter, Random(1, Random::kWeights).Fork(i),
               absl::MakeSpan(weights).subspan(parameter.offset,
                                               ElementCount(parameter.shape)));
  }
  return lockstep::NewReplica(device, model, weights,
                              {{{loss}, optimizer}, max_rows, held});
}

std::vector<Workload> Workloads() {
  return {
      {"mlp", 1024, {Loss::kHuber}, Optimizer::Adam(1e-3), Mlp},
      {"cnn",
       128,
       {Loss::kCrossEntropy},
       Optimizer::Sgd(1e-3),
       [] { return Digits(true, 64); }},
      {"wide",
       128,
       {Loss::kCrossEntropy},
       Optimizer::Sgd(1e-3),
       [] { return Digits(false, 128); }},
      {"lstm", 128, {Loss::kSquaredError}, Optimizer::Adam(1e-3), Forecaster}};
}

int LanesForBatch(int64_t batch_size) {
  return std::bit_floor<uint64_t>(std::clamp<int64_t>(batch_size / 16, 1, 16));
}

void FillWithNoise(const Workload& workload, uint64_t seed, int64_t rows,
                   Replica& replica) {
  const Random features(seed, Random::kShuffle);
  const Random labels = features.Fork(0);
  const BatchSlots batch = replica.NextBatch();
  for (int64_t i = 0; i < rows * replica.programs().input_width; ++i) {
    batch.features[i] = (features.Signed(i) + 1) / 2;
  }
  for (int64_t i = 0; i < rows; ++i) {
    batch.labels[i] = workload.loss.kind == Loss::kCrossEntropy
                          ? static_cast<float>(labels.Below(i, 10))
                          : (labels.Signed(i) + 1) / 2;
  }
}

}  // namespace lockstep
