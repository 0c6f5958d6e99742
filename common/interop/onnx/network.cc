// The model's own graph, as ONNX operators.
#include "absl/status/status_macros.h"
#include "common/interop/onnx/parts.h"
#include "common/interop/onnx/translation.h"

namespace lockstep::client {

absl::StatusOr<std::vector<OnnxValue>> AddNetwork(const Model& model,
                                                  const OnnxValue& rows,
                                                  OnnxGraph& graph) {
  const ModelGraph network =
      model.graph.Resolved(ModelGraph::Mode::kPrediction);
  HostWeights weights = {.arrays = {model.weights.data()}};
  for (size_t i = 0; i < network.weights().size(); ++i) {
    weights.bindings.push_back(
        {network.weights()[i], 0, network.parameters()[i].offset});
  }
  ValueTable values(graph, rows);
  values.Set(network.input(), rows);
  ABSL_RETURN_IF_ERROR(Translate(network.outputs(), weights, values, graph));
  std::vector<OnnxValue> outputs;
  outputs.reserve(network.outputs().size());
  for (const Value output : network.outputs())
    outputs.push_back(graph.Reshape(values.Get(output), {output.count()}));
  return outputs;
}

}  // namespace lockstep::client
