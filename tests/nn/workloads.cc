#include "tests/nn/workloads.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "common/nn/layers/conv2d.h"
#include "common/nn/layers/dense.h"
#include "common/nn/layers/lstm.h"
#include "common/nn/layers/pooling2d.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

constexpr Activation kRelu = {Activation::kRelu};

void Add(Network& network, LayerOr layer) {
  CHECK(network.Add("layer", std::move(layer).value()).ok());
}

void AddDense(Network& network, int units, Activation activation = {}) {
  Add(network, NewDense(network.output_shape(), {units, activation}));
}

Network Mlp() {
  Network network({11});
  for (const int units : {32, 16, 1})
    AddDense(network, units, {Activation::kLeakyRelu, 0.3F});
  return network;
}

Network Digits(bool pooled, int units) {
  Network network({28, 28, 1});
  Add(network,
      NewConv2d(network.output_shape(), {32, {.size = {3, 3}}, kRelu}));
  if (pooled) {
    Add(network,
        NewPooling2d(network.output_shape(), Pooling::kMax, {{2, 2}, {2, 2}}));
  }
  CHECK(network.Reshape({-1}).ok());
  AddDense(network, units, kRelu);
  AddDense(network, 10);
  return network;
}

Network Forecaster() {
  Network network({48, 7});
  Add(network, NewLstm(network.output_shape(), {64}));
  AddDense(network, 1);
  return network;
}

}  // namespace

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
  for (int64_t i = 0; i < rows * replica.network().input_width(); ++i) {
    batch.features[i] = (features.Signed(i) + 1) / 2;
  }
  for (int64_t i = 0; i < rows; ++i) {
    batch.labels[i] = workload.loss.kind == Loss::kCrossEntropy
                          ? static_cast<float>(labels.Below(i, 10))
                          : (labels.Signed(i) + 1) / 2;
  }
}

}  // namespace lockstep
