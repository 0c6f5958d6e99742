// The inputs of a pretrained text model, and the frozen encoder's graph, as
// ONNX operators.
#include <vector>

#include "absl/status/status_macros.h"
#include "common/data/spec/texts.h"
#include "common/encoder/sentence_encoder.h"
#include "common/interop/onnx/parts.h"
#include "common/interop/onnx/translation.h"

namespace lockstep::client {

OnnxValue AddTokenInputs(const v1::Encoding& encoding,
                         const v1::TextEncoding& text, OnnxGraph& graph) {
  const v1::Tokenizer& tokenizer =
      (text.has_encoder() ? text.encoder() : text.pretrained()).tokenizer();
  const int64_t length = tokenizer.length();
  // The caller chooses how far to pad, and this pads or cuts to `length`.
  const auto input = [&](const char* name, const char* meaning) {
    const OnnxValue given = graph.Input({TextPrefix(encoding, text) + name,
                                         OnnxGraph::kInt64,
                                         {OnnxGraph::kTokens},
                                         meaning});
    const OnnxValue padded =
        graph.Op("Pad", {graph.Cast(given, OnnxGraph::kFloat),
                         graph.Integers({0, 0, 0, length})});
    return graph.Slice(padded, 1, 0, length);
  };
  const auto total = [&](const OnnxValue& x) {
    return graph.Op("ReduceSum", {x, graph.Integers({1})});
  };
  const OnnxValue ids = input("input_ids", "the ids of the text's tokens");
  const OnnxValue count = total(
      input("attention_mask", "1 for a token, and 0 for the padding after"));
  if (text.pair().empty() || !tokenizer.types_pairs())
    return graph.Concat({ids, count, count});
  const OnnxValue second = total(
      input("token_type_ids", "1 for a token of the second text, and else 0"));
  return graph.Concat({ids, count, graph.Op("Sub", {count, second})});
}

absl::StatusOr<std::vector<OnnxValue>> AddEncoder(const Model& model,
                                                  OnnxGraph& graph) {
  const v1::Encoding& encoding = model.info.encoding();
  const v1::Encoder& settings = *EncoderOf(encoding);
  ABSL_ASSIGN_OR_RETURN(
      const auto encoder,
      SentenceEncoder::Create(settings, model.encoder, /*threads=*/1));
  const EncoderGraph& network = encoder->graph();
  HostWeights weights = {.arrays = encoder->weights()};
  for (int i = 0; i < std::ssize(network.weights); ++i)
    weights.bindings.push_back({network.weights[i].value, i});

  std::vector<OnnxValue> texts;
  for (const v1::TextEncoding* const text : TextsOf(encoding)) {
    if (text->has_encoder())
      texts.push_back(AddTokenInputs(encoding, *text, graph));
  }
  // Several texts go through as one batch, so the file has the weights once.
  const int64_t count = std::ssize(texts);
  const OnnxValue rows =
      count == 1 ? texts[0] : graph.Op("Concat", texts, {{"axis", int64_t{0}}});
  ValueTable values(graph, rows);
  values.Set(network.input, rows);
  ABSL_RETURN_IF_ERROR(Translate({network.output}, weights, values, graph));
  const OnnxValue all = values.Get(network.output);
  if (count == 1) return std::vector{all};
  const OnnxValue by_text = graph.Op(
      "Reshape", {all, graph.Integers({count, -1, int64_t{settings.width()}})});
  std::vector<OnnxValue> vectors(count);
  for (int64_t i = 0; i < count; ++i)
    vectors[i] = graph.Op("Gather", {by_text, graph.Integer(i)});
  return vectors;
}

}  // namespace lockstep::client
