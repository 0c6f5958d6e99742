// Small combinations of ops that both layers and pretrained models use. They
// take their weights as arguments.
#pragma once

#include <cstdint>

#include "common/nn/model_graph.h"

namespace lockstep {

// The exact form, with erf.
Value Gelu(Value x);

// Along the last axis.
Value LayerNormalize(Value x, Value gamma, Value beta, float epsilon);

// Each of `heads` parts of the queries attends to the same part of the keys and
// values. All are [tokens, width], and the queries are already scaled. Keys
// whose `mask`, [tokens], is 0 change no bit of the result.
Value MultiHeadAttention(Value queries, Value keys, Value values, Value mask,
                         int64_t heads);

}  // namespace lockstep
