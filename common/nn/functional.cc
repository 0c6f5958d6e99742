#include "common/nn/functional.h"

#include <limits>
#include <numbers>

namespace lockstep {

Value Gelu(Value x) {
  return x * Fma(Erf(x * (1 / std::numbers::sqrt2)), 0.5, 0.5);
}

Value LayerNormalize(Value x, Value gamma, Value beta, float epsilon) {
  return Normalize(x, epsilon) * gamma + beta;
}

Value MultiHeadAttention(Value queries, Value keys, Value values, Value mask,
                         int64_t heads) {
  const auto split = [&](Value x) {
    return Transpose(Reshape(x, {x.size(0), heads, x.size(1) / heads}),
                     {1, 0, 2});
  };
  const Value query_heads = split(queries);
  const Value scores = BatchMatMul(query_heads, split(keys), false, true);
  // A finite number, so that a row with no key at all gives no NaN.
  const Value shares =
      Softmax(Select(mask, scores, std::numeric_limits<float>::lowest()));
  return Reshape(Transpose(BatchMatMul(shares, split(values)), {1, 0, 2}),
                 {queries.size(0), values.size(1)});
}

}  // namespace lockstep
