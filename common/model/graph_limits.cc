#include "common/model/graph_limits.h"

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/graph/program.h"

namespace lockstep {
namespace {

constexpr int64_t kMaxValues = 1 << 15;
constexpr int64_t kMaxEdges = 1 << 17;
constexpr int64_t kMaxWorkspaceGib = 4;

}  // namespace

absl::Status CheckGraphSize(int64_t values, int64_t edges) {
  if (values <= kMaxValues && edges <= kMaxEdges) return absl::OkStatus();
  return BadInput(
      "it is past the limit of %s weights and nodes, with %s inputs in all; "
      "use fewer layers",
      Grouped(kMaxValues), Grouped(kMaxEdges));
}

absl::Status CheckGraphLimits(const ModelGraph& model) {
  const ModelGraph resolved = model.Resolved(ModelGraph::Mode::kPrediction);
  const graph::Graph& graph = resolved.graph();
  int64_t edges = 0;
  for (const graph::Node& node : graph.nodes()) edges += node.inputs.size();
  ABSL_RETURN_IF_ERROR(CheckGraphSize(std::ssize(graph.nodes()), edges));

  graph::Bindings bindings = {{{resolved.input(), 0}}};
  for (const auto* results : {&resolved.outputs(), &resolved.masks()}) {
    for (const Value result : *results) {
      const int array = 2 + static_cast<int>(bindings.outputs.size());
      if (result) bindings.outputs.push_back({result, array});
    }
  }
  for (size_t i = 0; i < resolved.weights().size(); ++i) {
    bindings.inputs.push_back(
        {resolved.weights()[i], 1, resolved.parameters()[i].offset});
  }
  const graph::Program program = Compile(graph, bindings);
  const int64_t bytes =
      (program.fixed_floats + program.row_floats) * int64_t{sizeof(float)};
  if (bytes <= kMaxWorkspaceGib << 30) return absl::OkStatus();
  return BadInput(
      "predicting one row would take %s MiB, past the limit of %d GiB; make "
      "the layers or the input smaller",
      Grouped(bytes >> 20), kMaxWorkspaceGib);
}

}  // namespace lockstep
