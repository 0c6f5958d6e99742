#include "common/encoder/encoder_graph.h"

#include <limits>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/nn/functional.h"

namespace lockstep {
namespace {

// docs/formats.md describes the tensors.
class BertBuilder {
 public:
  BertBuilder(const v1::Encoder& settings, EncoderGraph& encoder)
      : settings_(settings), width_(settings.width()), encoder_(encoder) {}

  Value Embed(int64_t vocabulary) {
    const Value tokens =
        Gather(Weight("tokens", {vocabulary, width_}), encoder_.ids);
    const Value positions =
        Gather(Weight("positions", {settings_.tokenizer().length(), width_}),
               encoder_.positions);
    return Norm("norm", tokens + positions);
  }

  Value Block(const std::string& name, Value x) {
    const Value all = Dense(name + "attention", x, 3 * width_);
    const auto third = [&](int i) { return Slice(all, 1, i * width_, width_); };
    const Value mixed = MultiHeadAttention(third(0), third(1), third(2),
                                           encoder_.mask, settings_.heads());
    x = Norm(name + "attention_norm",
             x + Dense(name + "attention_output", mixed, width_));
    const Value inner = Gelu(Dense(name + "inner", x, settings_.inner_width()));
    return Norm(name + "output_norm",
                x + Dense(name + "output", inner, width_));
  }

  Value Pool(Value x) const {
    const Value mask = Reshape(encoder_.mask, {x.size(0), 1});
    switch (settings_.pooling()) {
      case v1::TextOptions::POOLING_CLS:
        return Slice(x, 0, 0, 1);
      case v1::TextOptions::POOLING_MAX:
        return ReduceMax(Select(mask, x, std::numeric_limits<float>::lowest()),
                         0, 1);
      case v1::TextOptions::POOLING_MEAN:
        break;
    }
    return ReduceSum(Select(mask, x, 0), 0, 1) / ReduceSum(mask, 0, 1);
  }

 private:
  Value Weight(const std::string& name, const Shape& shape) {
    encoder_.weights.push_back({name, encoder_.graph->Input({shape})});
    return encoder_.weights.back().value;
  }

  static Value RowOf(Value matrix, int64_t row) {
    return Reshape(Slice(matrix, 0, row, 1), {matrix.size(1)});
  }

  Value Dense(const std::string& name, Value x, int64_t outputs) {
    const int64_t inputs = x.size(-1);
    const Value both = Weight(name, {inputs + 1, outputs});
    return MatMul(x, Slice(both, 0, 0, inputs)) + RowOf(both, inputs);
  }

  Value Norm(const std::string& name, Value x) {
    const Value both = Weight(name, {2, width_});
    return LayerNormalize(x, RowOf(both, 0), RowOf(both, 1),
                          settings_.epsilon());
  }

  const v1::Encoder& settings_;
  const int64_t width_;
  EncoderGraph& encoder_;
};

}  // namespace

absl::StatusOr<EncoderGraph> EncoderGraph::Build(const v1::Encoder& settings,
                                                 int64_t vocabulary,
                                                 int64_t length) {
  constexpr int kMaxBlocks = 1000;
  if (settings.heads() < 1 || settings.layers() > kMaxBlocks)
    return BadInput("its description is damaged");
  EncoderGraph encoder;
  for (Value* input : {&encoder.ids, &encoder.positions, &encoder.mask})
    *input = encoder.graph->Input({{length}, graph::Scope::kRow});
  BertBuilder bert(settings, encoder);
  Value x = bert.Embed(vocabulary);
  for (int i = 0; i < settings.layers(); ++i)
    x = bert.Block(absl::StrCat("layer_", i, "/"), x);
  x = Reshape(bert.Pool(x), {settings.width()});
  encoder.output =
      settings.normalize() ? x / Max(ReduceNorm(x, 0, 1), 1e-12) : x;
  ABSL_RETURN_IF_ERROR(encoder.graph->status());
  return encoder;
}

}  // namespace lockstep
