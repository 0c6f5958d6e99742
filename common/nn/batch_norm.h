// Batch normalization in training, with the statistics of the whole batch. Its
// bits are the same on any number of workers, which exchange sums twice in its
// forward pass and once in its backward pass.
#pragma once

#include "common/nn/model_graph.h"

namespace lockstep {

struct BatchNormalized {
  Value output;  // Like x.
  // Both are [channels], without rows. The variance is the biased one.
  Value mean;
  Value variance;
  Value count;  // Of the values in each of those. It is one number.
};

// (x - mean) / sqrt(variance + epsilon) * gamma + beta, with the statistics
// over the batch's rows and all axes of x but the last. `gamma` and `beta` have
// no rows, and are [channels] or scalars.
//
// A `mask` has rows, and the shape of x without its last axis. Positions where
// it is 0 are normalized too, but count in no statistic. The others hold 1.
BatchNormalized BatchNormalize(Value x, Value gamma, Value beta, float epsilon,
                               Value mask = {});

}  // namespace lockstep
