// Keras's LayerNormalization and BatchNormalization, on the last axis.
#include "common/layers/layer.h"
#include "common/nn/functional.h"

namespace lockstep {
namespace {

absl::StatusOr<Value> LayerNormalization(const v1::LayerNormalization& options,
                                         Value x, LayerContext& layer) {
  const Value gamma = layer.Weight("gamma", {x.size(-1)}, kOnes);
  const Value beta = layer.Weight("beta", {x.size(-1)});
  return LayerNormalize(x, gamma, beta, static_cast<float>(options.epsilon()));
}

// In training each lane has statistics of its own, so that no worker waits for
// another's. The moving averages weight the lanes by their rows.
absl::StatusOr<Value> BatchNormalization(const v1::BatchNormalization& options,
                                         Value x, LayerContext& layer) {
  const Shape channels = {x.size(-1)};
  const Value gamma = layer.Weight("gamma", channels, kOnes);
  const Value beta = layer.Weight("beta", channels);
  const Value moving_mean = layer.Weight("moving_mean", channels);
  const Value moving_variance =
      layer.Weight("moving_variance", channels, kOnes);

  const Value one = Broadcast(Constant(x.graph(), 1), {{}, x.scope()});
  const int64_t positions = x.count() / x.size(-1);
  const Value terms = LaneTotal(one) * static_cast<double>(positions);
  const auto lane_mean = [&](Value values) {
    const Value sums = Reshape(ReduceSum(values, 0, x.rank() - 1), channels);
    return LaneTotal(sums) / terms;
  };
  const Value mean = lane_mean(x);
  const Value centred = x - mean;
  const Value variance = lane_mean(centred * centred);

  const Value rows = SumOverBatch(one);
  const auto follow = [&](Value moving, Value of_lane) {
    const Value of_batch = SumOverBatch(of_lane) / rows;
    layer.SetUpdate(moving, Fma(moving, options.momentum(),
                                of_batch * (1 - options.momentum())));
  };
  follow(moving_mean, mean);
  follow(moving_variance, variance);

  const auto scaled = [&](Value deviations, Value spread) {
    return deviations * (gamma / Sqrt(spread + options.epsilon())) + beta;
  };
  const Value in_training = scaled(centred, variance);
  return IfTraining(in_training, scaled(x - moving_mean, moving_variance));
}

const LayerKind kNormalizationLayers[] = {
    {v1::Layer::kLayerNormalization, LayerNormalization},
    {v1::Layer::kBatchNormalization, BatchNormalization}};

}  // namespace
}  // namespace lockstep
