// The text encoder's graph, as ONNX operators. That graph is built for one
// length of text, while the export takes any.
#include <utility>

#include "absl/status/status_macros.h"
#include "common/data/spec/texts.h"
#include "common/encoder/sentence_encoder.h"
#include "common/graph/op.h"
#include "common/interop/onnx/parts.h"
#include "common/interop/onnx/translation.h"

namespace lockstep::client {
namespace {

// Any two lengths above 1 will do.
constexpr int64_t kShortText = 2;
constexpr int64_t kLongText = 3;

absl::Status DependsOnLength(std::string_view what) {
  return absl::UnimplementedError(
      absl::StrCat("cannot export the encoder: its ", what,
                   " depends on the text's length"));
}

// Whether one translation serves both nodes, given the axes that vary.
bool TranslateAlike(const graph::Node& one, const graph::Node& other) {
  const graph::Op* const op = one.op;
  // Their translations read the result's shape in place of their integers.
  const bool takes_shape = op == &graph::kReshape || op == &graph::kBroadcast ||
                           op == &graph::kBroadcastToRows;
  // Their translations work out the padding from the images' size.
  const bool has_windows = op == &graph::kConvolution ||
                           op == &graph::kMaxPool || op == &graph::kAveragePool;
  return op == other.op && one.attributes.number == other.attributes.number &&
         (takes_shape ||
          one.attributes.integers == other.attributes.integers) &&
         (!has_windows || one.inputs[0].shape() == other.inputs[0].shape()) &&
         one.outputs[0].rank() == other.outputs[0].rank();
}

// The shape of each result in the graph for short texts, with kTokens for the
// sizes that follow the length. A size that only happens to equal one length
// stays the same in the other graph. Fails if the graphs differ in more.
absl::StatusOr<std::vector<Shape>> ShapesForAnyLength(
    const graph::Graph& of_short, const graph::Graph& of_long) {
  if (of_short.nodes().size() != of_long.nodes().size())
    return DependsOnLength("number of nodes");
  std::vector<Shape> shapes(of_short.value_count());
  for (const graph::Node& node : of_short.nodes()) {
    const graph::Node& twin = of_long.nodes()[node.id];
    if (!TranslateAlike(node, twin)) return DependsOnLength(node.op->name);
    const graph::Value result = node.outputs[0];
    Shape& shape = shapes[result.id()] = result.shape();
    for (int axis = 0; axis < result.rank(); ++axis) {
      const int64_t other = twin.outputs[0].size(axis);
      if (shape[axis] == other) continue;
      if (!result.has_rows() || shape[axis] != kShortText || other != kLongText)
        return DependsOnLength(node.op->name);
      shape[axis] = OnnxGraph::kTokens;
    }
  }
  return shapes;
}

// 0, 1, 2 and so on, in each row of `ids`.
OnnxValue PositionsOf(const OnnxValue& ids, OnnxGraph& graph) {
  const OnnxValue length = graph.Op("Squeeze", {graph.SizeOf(ids, 1)});
  const OnnxValue row =
      graph.Op("Range", {graph.Integer(0), length, graph.Integer(1)});
  return graph.Op("Expand", {row, graph.Op("Shape", {ids})});
}

}  // namespace

absl::StatusOr<std::vector<OnnxValue>> AddEncoder(const Model& model,
                                                  OnnxGraph& graph) {
  const v1::Encoding& encoding = model.info.encoding();
  const v1::Encoder& settings = *EncoderOf(encoding);
  ABSL_ASSIGN_OR_RETURN(
      const auto encoder,
      SentenceEncoder::Create(settings, model.encoder, /*threads=*/1));
  ABSL_ASSIGN_OR_RETURN(const EncoderGraph bert, encoder->GraphFor(kShortText));
  ABSL_ASSIGN_OR_RETURN(const EncoderGraph twin, encoder->GraphFor(kLongText));
  ABSL_ASSIGN_OR_RETURN(std::vector<Shape> shapes,
                        ShapesForAnyLength(*bert.graph, *twin.graph));
  HostWeights weights = {.arrays = encoder->weights()};
  for (int i = 0; i < std::ssize(bert.weights); ++i)
    weights.bindings.push_back({bert.weights[i].value, i});

  std::vector<OnnxValue> each_ids;
  std::vector<OnnxValue> each_mask;
  for (const v1::TextEncoding* const text : TextsOf(encoding)) {
    if (!text->has_encoder()) continue;
    const std::string prefix = TextPrefix(encoding, *text);
    each_ids.push_back(graph.Input({prefix + "input_ids",
                                    OnnxGraph::kInt64,
                                    {OnnxGraph::kTokens},
                                    "the ids of the text's tokens"}));
    each_mask.push_back(graph.Input({prefix + "attention_mask",
                                     OnnxGraph::kInt64,
                                     {OnnxGraph::kTokens},
                                     "1 for a token, and 0 for padding"}));
  }
  // Several texts go through as one batch, so the file has the weights once.
  const auto stacked = [&](const std::vector<OnnxValue>& each) {
    return each.size() == 1 ? each[0]
                            : graph.Op("Concat", each, {{"axis", int64_t{0}}});
  };
  const OnnxValue ids = stacked(each_ids);
  const OnnxValue mask = stacked(each_mask);
  ValueTable values(graph, ids);
  values.OpenAxes(std::move(shapes));
  values.Set(bert.ids, graph.Cast(ids, OnnxGraph::kFloat));
  values.Set(bert.mask, graph.Cast(mask, OnnxGraph::kFloat));
  values.Set(bert.positions,
             graph.Cast(PositionsOf(ids, graph), OnnxGraph::kFloat));
  ABSL_RETURN_IF_ERROR(Translate({bert.output}, weights, values, graph));
  const OnnxValue all = values.Get(bert.output);
  const int64_t count = std::ssize(each_ids);
  if (count == 1) return std::vector{all};
  const OnnxValue by_text = graph.Op(
      "Reshape", {all, graph.Integers({count, -1, int64_t{settings.width()}})});
  std::vector<OnnxValue> vectors(count);
  for (int64_t i = 0; i < count; ++i)
    vectors[i] = graph.Op("Gather", {by_text, graph.Integer(i)});
  return vectors;
}

}  // namespace lockstep::client
