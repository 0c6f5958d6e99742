// What SentenceEncoder does, as ONNX operators. Here texts are padded, and a
// mask hides the padding.
#include "absl/status/status_macros.h"
#include "common/encoder/sentence_encoder.h"
#include "common/interop/onnx/parts.h"

namespace lockstep::client {
namespace {

class EncoderTranslator {
 public:
  EncoderTranslator(const BertWeights& weights, Graph& graph)
      : bert_(weights), width_(weights.width), graph_(graph) {}

  // [rows, tokens, width]
  Value Embed(const Value& ids, int64_t vocabulary, int64_t positions) {
    const Value tokens =
        graph_.Op("Gather", {Matrix(bert_.tokens, vocabulary, width_), ids});
    const Value length = graph_.Slice(graph_.Op("Shape", {ids}), 0, 1, 2);
    const Value places =
        graph_.Op("Slice", {Matrix(bert_.positions, positions, width_),
                            graph_.Integers({0}), length});
    return AddAndNormalize(tokens, places, bert_.norm);
  }

  // `hidden` is [rows, 1, 1, tokens], and very negative for padding.
  Value Transform(const BertWeights::Layer& layer, Value x,
                  const Value& hidden) {
    const Value all = Dense(x, layer.attention, width_, 3 * width_);
    const auto heads = [&](int64_t part, const Shape& axes) {
      const Value own =
          graph_.Slice(all, 2, part * width_, (part + 1) * width_);
      return graph_.Transpose(
          graph_.Reshape(own, {bert_.heads, width_ / bert_.heads}, 2), axes);
    };
    const Value scores =
        graph_.Op("MatMul", {heads(0, {0, 2, 1, 3}), heads(1, {0, 2, 3, 1})});
    const Value shares =
        graph_.Op("Softmax", {graph_.Op("Add", {scores, hidden})});
    Value mixed = graph_.Op("MatMul", {shares, heads(2, {0, 2, 1, 3})});
    mixed = graph_.Reshape(graph_.Transpose(mixed, {0, 2, 1, 3}), {width_}, 2);
    x = AddAndNormalize(x, Dense(mixed, layer.attention_output, width_, width_),
                        layer.attention_norm);
    const Value inner =
        AddGelu(Dense(x, layer.inner, width_, bert_.inner_width), graph_);
    return AddAndNormalize(
        x, Dense(inner, layer.output, bert_.inner_width, width_),
        layer.output_norm);
  }

 private:
  Value Matrix(const float* values, int64_t rows, int64_t columns) {
    return graph_.Floats({rows, columns},
                         absl::MakeSpan(values, rows * columns));
  }

  Value Vector(const float* values, int64_t size) {
    return graph_.Floats(absl::MakeSpan(values, size));
  }

  Value Dense(const Value& x, const float* weights, int64_t inputs,
              int64_t outputs) {
    return graph_.Op(
        "Add", {graph_.Op("MatMul", {x, Matrix(weights, inputs, outputs)}),
                Vector(weights + inputs * outputs, outputs)});
  }

  Value AddAndNormalize(const Value& a, const Value& b, const float* norm) {
    return graph_.Op("LayerNormalization",
                     {graph_.Op("Add", {a, b}), Vector(norm, width_),
                      Vector(norm + width_, width_)},
                     {{"epsilon", bert_.epsilon}});
  }

  const BertWeights& bert_;
  const int64_t width_;
  Graph& graph_;
};

// `mask` and `hidden` are [rows, tokens].
Value Pool(const v1::Encoder& settings, const Value& x, const Value& mask,
           const Value& hidden, Graph& graph) {
  if (settings.pooling() == v1::TextOptions::POOLING_CLS)
    return graph.Op("Gather", {x, graph.Integer(0)}, {{"axis", int64_t{1}}});
  if (settings.pooling() == v1::TextOptions::POOLING_MAX) {
    return graph.Op("ReduceMax",
                    {graph.Op("Add", {x, graph.Unsqueeze(hidden, -1)})},
                    {{"axes", Shape{1}}, {"keepdims", int64_t{0}}});
  }
  const Value counted = graph.Unsqueeze(mask, -1);
  const auto sum = [&](const Value& values) {
    return graph.Op("ReduceSum", {values, graph.Integers({1})},
                    {{"keepdims", int64_t{0}}});
  };
  return graph.Op("Div", {sum(graph.Op("Mul", {x, counted})), sum(counted)});
}

}  // namespace

absl::StatusOr<Value> AddEncoder(const Model& model, Graph& graph) {
  const v1::Encoder& settings = model.info.encoding().text().encoder();
  ABSL_ASSIGN_OR_RETURN(
      const auto encoder,
      SentenceEncoder::Create(settings, model.encoder, /*threads=*/1));
  const Value ids = graph.Input({"input_ids",
                                 Graph::kInt64,
                                 {Graph::kTokens},
                                 "the ids of the text's tokens"});
  const Value mask =
      graph.Cast(graph.Input({"attention_mask",
                              Graph::kInt64,
                              {Graph::kTokens},
                              "1 for a token, and 0 for padding"}),
                 Graph::kFloat);
  const Value hidden = graph.Op(
      "Mul", {graph.Op("Sub", {mask, graph.Float(1)}), graph.Float(1e30F)});
  const Value hidden_keys =
      graph.Op("Unsqueeze", {hidden, graph.Integers({1, 2})});

  EncoderTranslator translator(encoder->weights(), graph);
  Value x = translator.Embed(ids, encoder->vocabulary_size(),
                             settings.tokenizer().length());
  for (const BertWeights::Layer& layer : encoder->weights().layers)
    x = translator.Transform(layer, x, hidden_keys);
  x = Pool(settings, x, mask, hidden, graph);
  if (!settings.normalize()) return x;
  const Value length = graph.Op("ReduceL2", {x}, {{"axes", Shape{1}}});
  return graph.Op("Div", {x, graph.Op("Max", {length, graph.Float(1e-12F)})});
}

}  // namespace lockstep::client
