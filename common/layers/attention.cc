// Keras's MultiHeadAttention, and KerasHub's TransformerEncoder around it.
#include <cmath>
#include <string>

#include "common/layers/axes.h"
#include "common/layers/layer.h"
#include "common/nn/functional.h"

namespace lockstep {
namespace {

// Each is [steps, width], and a mask may be absent.
struct Attended {
  Value query;
  Value value;
  Value key;
  Value query_mask;  // [queries]
  Value key_mask;    // [keys] or [queries, keys]
};

Value BothMasks(Value a, Value b) {
  if (!a || !b) return a ? a : b;
  return a == b ? a : a * b;
}

// Keras's EinsumDense: the weights have an axis for the heads, which the
// product does not need.
Value Project(const std::string& name, Value x, const Shape& inputs,
              const Shape& outputs, bool use_bias, LayerContext& layer) {
  Shape shape = inputs;
  shape.insert(shape.end(), outputs.begin(), outputs.end());
  const Value kernel = layer.Weight(name + "/kernel", shape, kGlorotUniform,
                                    static_cast<int>(inputs.size()));
  const int64_t width = ElementCount(outputs);
  const Value y = MatMul(x, Reshape(kernel, {x.size(-1), width}));
  return use_bias ? y + Reshape(layer.Weight(name + "/bias", outputs), {width})
                  : y;
}

// `part` goes before the names of its weights.
Value Attend(const v1::MultiHeadAttention& options, const std::string& part,
             const Attended& x, LayerContext& layer) {
  const int64_t heads = options.num_heads();
  const int64_t value_dim =
      options.has_value_dim() ? options.value_dim() : options.key_dim();
  const auto into_heads = [&](const char* name, Value from, int64_t width) {
    return Project(part + name, from, {from.size(-1)}, {heads, width},
                   options.use_bias(), layer);
  };
  const Value queries = into_heads("query", x.query, options.key_dim());
  const Value keys = into_heads("key", x.key, options.key_dim());
  const Value values = into_heads("value", x.value, value_dim);

  Value mask = x.key_mask;
  if (x.query_mask) mask = BothMasks(WithUnitAxis(x.query_mask), mask);
  if (options.use_causal_mask()) {
    graph::Graph& graph = queries.graph();
    const Value positions = WithUnitAxis(Range(graph, queries.size(0)));
    mask = BothMasks(mask, Less(Range(graph, keys.size(0)), positions + 1));
  }
  const auto thin = [&](Value shares) {
    if (options.dropout() == 0) return shares;
    // Only with dropout does Keras give zeros to a query that has no key.
    return DropInTraining(mask ? shares * mask : shares, options.dropout(),
                          layer.place().name + "/shares");
  };
  const Value mixed =
      MultiHeadAttention(queries * (1 / std::sqrt(options.key_dim())), keys,
                         values, mask, heads, thin);
  const int64_t width =
      options.has_output_shape() ? options.output_shape() : x.query.size(-1);
  return Project(part + "attention_output", mixed, {heads, value_dim}, {width},
                 options.use_bias(), layer);
}

// The positions of an image count as steps.
Value AsSteps(Value x) {
  return Reshape(x, {x.count() / x.size(-1), x.size(-1)});
}

absl::StatusOr<Value> AttentionLayer(const v1::MultiHeadAttention& options,
                                     Values x, LayerContext& layer) {
  const size_t value = std::min<size_t>(x.size() - 1, 1);
  const size_t key = std::min<size_t>(x.size() - 1, 2);
  for (const Value each : x.subspan(0, 3)) {
    if (each.rank() < 2) return CheckSequence(each);
  }
  const auto mask_of = [&](size_t input) {
    const Value mask = layer.mask(input);
    return mask ? Reshape(mask, {mask.count()}) : mask;
  };
  Attended attended = {AsSteps(x[0]), AsSteps(x[value]), AsSteps(x[key]),
                       mask_of(0), BothMasks(mask_of(value), mask_of(key))};
  const Shape pairs = {attended.query.size(0), attended.key.size(0)};
  if (attended.value.size(0) != pairs[1]) {
    return BadInput("the value %s and the key %s must have as many steps",
                    ShapeText(x[value].shape()), ShapeText(x[key].shape()));
  }
  if (x.size() == 4) {
    const Value given = x[3];
    if (given.rank() > 2 || given.size(-1) != pairs[1] ||
        (given.size(-2) != 1 && given.size(-2) != pairs[0])) {
      return BadInput("its mask %s must be [%d] or %s",
                      ShapeText(given.shape()), pairs[1], ShapeText(pairs));
    }
    attended.key_mask = BothMasks(attended.key_mask, 1 - Equal(given, 0));
  }
  layer.KeepsMask();
  const Value y = Attend(options, "", attended, layer);
  Shape shape = x[0].shape();
  shape.back() = y.size(-1);
  return Reshape(y, shape);
}

absl::StatusOr<Value> TransformerEncoder(const v1::TransformerEncoder& options,
                                         Value x, LayerContext& layer) {
  ABSL_RETURN_IF_ERROR(CheckSequence(x));
  const int64_t width = x.size(1);
  if (width < options.num_heads()) {
    return BadInput("has %d heads for %s; lower num_heads", options.num_heads(),
                    Counted(width, "value"));
  }
  const auto normalize = [&](const std::string& name, Value values) {
    const Value gamma = layer.Weight(name + "_norm/gamma", {width}, kOnes);
    const Value beta = layer.Weight(name + "_norm/beta", {width});
    return LayerNormalize(values, gamma, beta,
                          static_cast<float>(options.layer_norm_epsilon()));
  };
  const auto add_branch = [&](const std::string& name, const auto& branch) {
    const Value y = branch(options.normalize_first() ? normalize(name, x) : x);
    x = x +
        DropInTraining(y, options.dropout(), layer.place().name + "/" + name);
    if (!options.normalize_first()) x = normalize(name, x);
  };

  v1::MultiHeadAttention attention;
  attention.set_num_heads(options.num_heads());
  attention.set_key_dim(static_cast<int>(width / options.num_heads()));
  attention.set_dropout(options.dropout());
  attention.set_use_causal_mask(options.use_causal_mask());
  add_branch("self_attention", [&](Value y) {
    return Attend(attention, "self_attention/",
                  {y, y, y, layer.mask(), layer.mask()}, layer);
  });
  add_branch("feedforward", [&](Value y) {
    const int64_t inner = options.intermediate_dim();
    y = Project("intermediate", y, {width}, {inner}, /*use_bias=*/true, layer);
    y = options.has_activation() ? ApplyActivation(options.activation(), y)
                                 : Relu(y);
    return Project("output", y, {inner}, {width}, /*use_bias=*/true, layer);
  });
  layer.KeepsMask();
  return x;
}

const LayerKind kAttentionLayers[] = {
    {v1::Layer::kMultiHeadAttention, {1, 4}, AttentionLayer},
    {v1::Layer::kTransformerEncoder, TransformerEncoder}};

}  // namespace
}  // namespace lockstep
