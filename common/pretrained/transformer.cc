#include "common/pretrained/transformer.h"

#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/base/token_row.h"
#include "common/nn/functional.h"

namespace lockstep {
namespace {

// How a family's network differs from the others', beyond its sizes.
struct FamilyTraits {
  bool drops_after_attention;
  Value (*pooler_activation)(Value);
};

FamilyTraits TraitsOf(v1::Encoder::Family family) {
  return family == v1::Encoder::FAMILY_DISTILBERT
             ? FamilyTraits{false, graph::Relu}
             : FamilyTraits{true, graph::Tanh};
}

}  // namespace

Transformer::Transformer(const v1::Encoder& model, Value row, Tuning tuning,
                         bool scaled_queries)
    : model_(model),
      tuning_(std::move(tuning)),
      length_(model.tokenizer().length()),
      count_(Slice(row, 0, TokenRow{length_}.count(), 1)),
      tokens_(row) {
  if (model.heads() < 1 || model.layers() > kMaxBlocks) {
    row.graph().Fail(BadInput("its description is damaged"));
    return;
  }
  const float head_width = static_cast<float>(model.width()) / model.heads();
  Value x = Embed(row);
  for (int block = 0; block < model.layers(); ++block)
    x = Block(block, x, scaled_queries ? 1 : 1 / std::sqrt(head_width));
  tokens_ = UnpackTokens(x);
}

Value Transformer::Mask() const {
  return Less(Range(count_.graph(), length_), count_);
}

Value Transformer::Pooled(v1::TextOptions::Pooling pooling) const {
  const Shape vector = {model_.width()};
  switch (pooling) {
    case v1::TextOptions::POOLING_CLS:
      return Reshape(Slice(tokens_, 0, 0, 1), vector);
    case v1::TextOptions::POOLING_MAX: {
      const Value kept = Select(Reshape(Mask(), {length_, 1}), tokens_,
                                std::numeric_limits<float>::lowest());
      return Reshape(ReduceMax(kept, 0, 1), vector);
    }
    case v1::TextOptions::POOLING_MEAN:
      break;
  }
  return Reshape(ReduceSum(tokens_, 0, 1), vector) / count_;
}

Value Transformer::ThroughPooler() const {
  return TraitsOf(model_.family())
      .pooler_activation(Dense("pooler", Pooled(v1::TextOptions::POOLING_CLS),
                               model_.width(), /*trained=*/true));
}

Value Transformer::Embed(Value row) const {
  const bool trained = tuning_.Trains(Tuning::kStem);
  const auto look_up = [&](const char* name, int64_t entries, Value ids) {
    const Value table =
        tuning_.weight(name, {entries, model_.width()}, trained);
    return Gather(table,
                  PackTokens(Broadcast(ids, {{length_}, row.scope()}), count_));
  };
  const Value places = Range(row.graph(), length_);
  Value x = look_up("tokens", model_.token_ids(), Slice(row, 0, 0, length_));
  if (model_.token_types() > 0) {
    const Value first_type = Slice(row, 0, TokenRow{length_}.first_type(), 1);
    x = x +
        look_up("types", model_.token_types(), Less(first_type, places + 1));
  }
  x = x + look_up("positions", model_.positions(),
                  places + model_.first_position());
  return Drop("embeddings", Norm("norm", x, trained), trained);
}

Value Transformer::Block(int block, Value x, float scale) const {
  const std::string name = absl::StrCat("layer_", block, "/");
  const bool trained = tuning_.Trains(block);
  const int64_t width = model_.width();
  const Value qkv = Dense(name + "attention", x, 3 * width, trained);
  Value y = SelfAttention(qkv, model_.heads(), scale);
  if (trained && model_.attention_dropout() > 0) {
    y = IfTraining(
        SelfAttention(qkv, model_.heads(), scale, model_.attention_dropout(),
                      absl::StrCat(tuning_.name, "/", name, "shares")),
        y);
  }
  y = Dense(name + "attention_output", y, width, trained);
  if (TraitsOf(model_.family()).drops_after_attention)
    y = Drop(name + "attention_output", y, trained);
  x = Norm(name + "attention_norm", x + y, trained);
  y = Gelu(Dense(name + "inner", x, model_.inner_width(), trained));
  y = Drop(name + "output", Dense(name + "output", y, width, trained), trained);
  return Norm(name + "output_norm", x + y, trained);
}

Value Transformer::Dense(const std::string& name, Value x, int64_t outputs,
                         bool trained) const {
  const Value kernel =
      tuning_.weight(name + "/kernel", {x.size(-1), outputs}, trained);
  const Value bias = tuning_.weight(name + "/bias", {outputs}, trained);
  return MatMul(x, kernel) + bias;
}

Value Transformer::Norm(const std::string& name, Value x, bool trained) const {
  const Value gamma = tuning_.weight(name + "/gamma", {x.size(-1)}, trained);
  const Value beta = tuning_.weight(name + "/beta", {x.size(-1)}, trained);
  return LayerNormalize(x, gamma, beta, model_.epsilon());
}

Value Transformer::Drop(const std::string& name, Value x, bool trained) const {
  if (!trained || model_.dropout() == 0) return x;
  return IfTraining(
      Dropout(x, model_.dropout(), absl::StrCat(tuning_.name, "/", name)), x);
}

Value Normalized(Value x) {
  return x / Max(ReduceNorm(x, x.rank() - 1, x.rank()), 1e-12);
}

}  // namespace lockstep
