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

Value UnitLength(Value x, int axis, double epsilon) {
  return x / Sqrt(Max(ReduceSum(x * x, axis, axis + 1), epsilon * epsilon));
}

Value MultiHeadAttention(Value queries, Value keys, Value values, Value mask,
                         int64_t heads,
                         const std::function<Value(Value)>& amend) {
  const auto split = [&](Value x) {
    return Transpose(Reshape(x, {x.size(0), heads, x.size(1) / heads}),
                     {1, 0, 2});
  };
  const Value query_heads = split(queries);
  Value scores = BatchMatMul(query_heads, split(keys), false, true);
  // A finite number, so that a row with no key at all gives no NaN.
  if (mask) scores = Select(mask, scores, std::numeric_limits<float>::lowest());
  const Value shares = amend ? amend(Softmax(scores)) : Softmax(scores);
  return Reshape(Transpose(BatchMatMul(shares, split(values)), {1, 0, 2}),
                 {queries.size(0), values.size(1)});
}

}  // namespace lockstep
