#include "common/predict/layer_graph.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/formats/model_agreement.h"
#include "common/job/wiring.h"
#include "common/model/architecture.h"
#include "common/model/graph_limits.h"

namespace lockstep {
namespace {

absl::Status CheckSameWeights(const ModelGraph& graph, const Model& model) {
  const auto same = [](const Parameter& a, const Parameter& b) {
    return a.name == b.name && a.shape == b.shape;
  };
  return std::ranges::equal(graph.parameters(), model.graph.parameters(), same)
             ? absl::OkStatus()
             : BadInput("the model's weights are not those of its layers");
}

}  // namespace

absl::StatusOr<LayerGraph> GraphUpTo(const Model& model,
                                     const std::string& layer) {
  const v1::JobSpec& job = model.info.job();
  ABSL_ASSIGN_OR_RETURN(const Wiring wiring, Wiring::Of(job));
  std::vector<std::string> names;
  int place = -1;
  for (const WiredLayer& each : wiring.layers) {
    // As under `input`, a block's name stands for its last layer.
    if (each.name == layer || std::ranges::count(each.given_names, layer) > 0)
      place = std::ssize(names);
    names.push_back(each.name);
  }
  if (place < 0) {
    return BadInput("the model has no layer %s; %sits layers are %s",
                    Quoted(layer), Suggestion(layer, names), QuotedList(names));
  }
  ABSL_ASSIGN_OR_RETURN(ModelGraph graph,
                        BuildUpTo(job, model.info.encoding(), place));
  ABSL_RETURN_IF_ERROR(CheckSameWeights(graph, model));
  return LayerGraph{std::move(graph), wiring.InputsBehind(place)};
}

absl::StatusOr<ModelGraph> GraphWithOwnLoss(const Model& model) {
  ABSL_ASSIGN_OR_RETURN(
      Architecture built,
      BuildArchitecture(model.info.job(), model.info.encoding()));
  ABSL_RETURN_IF_ERROR(CheckSameWeights(built.model, model));
  ABSL_RETURN_IF_ERROR(CheckGraphLimits(built.model));
  ABSL_RETURN_IF_ERROR(CheckGraphFitsModel(built.model, model.info));
  return std::move(built.model);
}

}  // namespace lockstep
