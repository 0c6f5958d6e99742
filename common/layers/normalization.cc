// Keras's layer, batch, group, RMS and unit normalization.
#include <algorithm>

#include "common/layers/axes.h"
#include "common/layers/layer.h"
#include "common/nn/batch_norm.h"
#include "common/nn/functional.h"

namespace lockstep {
namespace {

struct Affine {
  Value gamma;
  Value beta;
};

// Each is a constant if the options turn it off.
template <typename Options>
Affine AffineOf(const Options& options, const Shape& shape,
                LayerContext& layer) {
  graph::Graph& graph = layer.row().graph();
  const Value gamma = options.scale() ? layer.Weight("gamma", shape, kOnes)
                                      : Constant(graph, 1);
  const Value beta =
      options.center() ? layer.Weight("beta", shape) : Constant(graph, 0);
  return {gamma, beta};
}

absl::StatusOr<Value> LayerNormalization(const v1::LayerNormalization& options,
                                         Value x, LayerContext& layer) {
  const int count = std::max(options.axis_size(), 1);
  std::vector<bool> seen(x.rank());
  for (const int each : options.axis()) {
    ABSL_ASSIGN_OR_RETURN(const int axis, AxisOf(x, each));
    if (axis < x.rank() - count || seen[axis]) {
      return BadInput(
          "normalizes only the last axes, each listed once; permute the input "
          "first");
    }
    seen[axis] = true;
  }
  const auto first = x.shape().end() - std::min(count, x.rank());
  const Shape normalized(first, x.shape().end());
  Shape shape(x.shape().begin(), first);
  shape.push_back(ElementCount(normalized));
  const auto [gamma, beta] = AffineOf(options, normalized, layer);
  const auto flat = [](Value v) {
    return v.rank() > 1 ? Reshape(v, {v.count()}) : v;
  };
  layer.KeepsMask();
  return Reshape(LayerNormalize(Reshape(x, shape), flat(gamma), flat(beta),
                                static_cast<float>(options.epsilon())),
                 x.shape());
}

// A frozen one uses its moving averages in training too, as in Keras.
absl::StatusOr<Value> BatchNormalization(const v1::BatchNormalization& options,
                                         Value x, LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(const int axis, AxisOf(x, options.axis()));
  const int last = x.rank() - 1;
  if (axis != last && layer.mask())
    return BadInput("with a mask, its axis must be the last");
  x = MoveAxis(x, axis, last);
  const Shape channels = {x.size(-1)};
  const auto [gamma, beta] = AffineOf(options, channels, layer);
  const Value moving_mean = layer.Weight("moving_mean", channels);
  const Value moving_variance =
      layer.Weight("moving_variance", channels, kOnes);
  Value y =
      (x - moving_mean) * (gamma / Sqrt(moving_variance + options.epsilon())) +
      beta;
  if (layer.place().trainable) {
    const BatchNormalized batch = BatchNormalize(
        x, gamma, beta, static_cast<float>(options.epsilon()), layer.mask());
    const auto follow = [&](Value weight, Value of_batch) {
      layer.Update(weight, [&](Value moving) {
        return Fma(moving, options.momentum(),
                   of_batch * (1 - options.momentum()));
      });
    };
    follow(moving_mean, batch.mean);
    follow(moving_variance, batch.variance);
    y = IfTraining(batch.output, y);
  }
  layer.KeepsMask();
  return MoveAxis(y, last, axis);
}

absl::StatusOr<Value> GroupNormalization(const v1::GroupNormalization& options,
                                         Value x, LayerContext& layer) {
  const int64_t channels = x.size(-1);
  const int64_t groups = options.groups() < 0 ? channels : options.groups();
  if (groups == 0 || channels % groups != 0) {
    return BadInput("%s do not divide its %s; change groups",
                    Counted(groups, "group"), Counted(channels, "channel"));
  }
  const Shape grouped = {groups, channels / groups};
  const int64_t terms = x.count() / groups;
  // For each channel, the mean over its group.
  const auto mean_of = [&](Value values) {
    const Value sums = Reshape(ReduceSum(values, 0, x.rank() - 1), grouped);
    const Value means = ReduceSum(sums, 1, 2) / static_cast<double>(terms);
    return Reshape(Broadcast(means, sums.type()), {channels});
  };
  const auto [gamma, beta] = AffineOf(options, {channels}, layer);
  const Value centred = x - mean_of(x);
  const Value variance = mean_of(centred * centred);
  layer.KeepsMask();
  return centred * (gamma / Sqrt(variance + options.epsilon())) + beta;
}

absl::StatusOr<Value> RmsNormalization(const v1::RmsNormalization& options,
                                       Value x, LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(const int axis, AxisOf(x, -1));
  const Value mean_square =
      ReduceSum(x * x, axis, axis + 1) / static_cast<double>(x.size(-1));
  const Value scaled = x / Sqrt(mean_square + options.epsilon());
  return scaled * layer.Weight("scale", {x.size(-1)}, kOnes);
}

absl::StatusOr<Value> UnitNormalization(const v1::UnitNormalization& options,
                                        Value x, LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(const int axis, AxisOf(x, options.axis()));
  layer.KeepsMask();
  return UnitLength(x, axis, 1e-12);
}

const LayerKind kNormalizationLayers[] = {
    {v1::Layer::kLayerNormalization, LayerNormalization},
    {v1::Layer::kBatchNormalization, BatchNormalization},
    {v1::Layer::kGroupNormalization, GroupNormalization},
    {v1::Layer::kRmsNormalization, RmsNormalization},
    {v1::Layer::kUnitNormalization, UnitNormalization}};

}  // namespace
}  // namespace lockstep
