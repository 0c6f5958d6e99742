// The text encoder's graph, as ONNX operators. That graph is built for one
// length of text, while the export takes any.
#include <utility>

#include "absl/status/status_macros.h"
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

absl::StatusOr<OnnxValue> AddEncoder(const Model& model, OnnxGraph& graph) {
  ABSL_ASSIGN_OR_RETURN(
      const auto encoder,
      SentenceEncoder::Create(model.info.encoding().text().encoder(),
                              model.encoder, /*threads=*/1));
  ABSL_ASSIGN_OR_RETURN(const EncoderGraph bert, encoder->GraphFor(kShortText));
  ABSL_ASSIGN_OR_RETURN(const EncoderGraph twin, encoder->GraphFor(kLongText));
  ABSL_ASSIGN_OR_RETURN(std::vector<Shape> shapes,
                        ShapesForAnyLength(*bert.graph, *twin.graph));
  HostWeights weights = {.arrays = encoder->weights()};
  for (int i = 0; i < std::ssize(bert.weights); ++i)
    weights.bindings.push_back({bert.weights[i].value, i});

  const OnnxValue ids = graph.Input({"input_ids",
                                     OnnxGraph::kInt64,
                                     {OnnxGraph::kTokens},
                                     "the ids of the text's tokens"});
  const OnnxValue mask = graph.Input({"attention_mask",
                                      OnnxGraph::kInt64,
                                      {OnnxGraph::kTokens},
                                      "1 for a token, and 0 for padding"});
  ValueTable values(graph, ids);
  values.OpenAxes(std::move(shapes));
  values.Set(bert.ids, graph.Cast(ids, OnnxGraph::kFloat));
  values.Set(bert.mask, graph.Cast(mask, OnnxGraph::kFloat));
  values.Set(bert.positions,
             graph.Cast(PositionsOf(ids, graph), OnnxGraph::kFloat));
  return Translate(bert.output, weights, values, graph);
}

}  // namespace lockstep::client
