// Small combinations of ops that both layers and pretrained models use. They
// take their weights as arguments.
#pragma once

#include <cstdint>
#include <functional>

#include "common/nn/model_graph.h"

namespace lockstep {

// The exact form, with erf.
Value Gelu(Value x);

// Along the last axis.
Value LayerNormalize(Value x, Value gamma, Value beta, float epsilon);

// Scales x to the length 1 along `axis`, but by no more than 1 / epsilon.
Value UnitLength(Value x, int axis, double epsilon);

// Each of `heads` parts of the queries attends to the same part of the keys and
// values. All are [tokens, width], and the queries are already scaled. A `mask`
// is [keys] or [queries, keys], and keys where it is 0 change no bit of the
// result. `amend` may change the shares, [heads, queries, keys].
Value MultiHeadAttention(Value queries, Value keys, Value values, Value mask,
                         int64_t heads,
                         const std::function<Value(Value)>& amend = {});

}  // namespace lockstep
