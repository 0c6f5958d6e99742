#include "common/nn/batch_norm.h"

#include <cstdint>

#include "common/graph/op.h"

namespace lockstep {

// The first exchange gives a rough mean. The second sums the deviations from it
// and their squares, so nothing large cancels however far from 0 the values
// lie. No result depends on the rough mean but through rounding. It can
// therefore count as a constant, which saves the backward pass an exchange.
BatchNormalized BatchNormalize(Value x, Value gamma, Value beta, float epsilon,
                               Value mask) {
  const int axes = x.rank() - 1;
  // How many of each row's positions count.
  Value positions;
  if (mask) {
    mask = Reshape(mask, graph::WithLast(x.shape(), 1));
    positions = ReduceSum(mask, 0, axes);
  } else {
    const int64_t all = x.count() / x.size(-1);
    positions = Broadcast(Constant(x.graph(), static_cast<float>(all)),
                          {{}, graph::Scope::kRow});
  }
  Value terms = SumOverBatch(positions, positions.rank());
  // As in Keras, a batch that is all masked has the statistics 0.
  if (mask) terms = terms + 1e-7;
  const auto counted = [&](Value values) {
    return mask ? Select(mask, values, 0) : values;
  };
  const auto mean_of = [&](Value row_sums) {
    return SumOverBatch(row_sums, axes) / terms;
  };

  const Value sums = ReduceSum(counted(x), 0, axes);
  const Value rough_mean = StopGradient(mean_of(sums));
  const Value deviations = x - rough_mean;
  const Value kept = counted(deviations);
  const Value error =
      mean_of(axes > 0 ? Fma(-rough_mean, positions, sums) : kept);
  // A norm's gradient is one product for each element, and a square's is two.
  const Value lengths = axes > 0 ? ReduceNorm(kept, 0, axes) : kept;
  const Value mean_square = mean_of(lengths * lengths);
  const Value variance = Max(mean_square - error * error, 0);

  Value scale = gamma / Sqrt(variance + epsilon);
  Value shift = beta - error * scale;
  if (axes > 0) {
    // With a copy for each row, their gradients are first summed within the
    // rows, in float64 and without storing a product.
    scale = Broadcast(scale, sums.type());
    shift = Broadcast(shift, sums.type());
  }
  return {Fma(deviations, scale, shift), rough_mean + error, variance, terms};
}

}  // namespace lockstep
