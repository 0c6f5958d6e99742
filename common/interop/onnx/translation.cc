#include "common/interop/onnx/translation.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/status/status_macros.h"

namespace lockstep::client {

absl::Status Translate(absl::Span<const graph::Value> outputs,
                       const HostWeights& weights, ValueTable& values,
                       OnnxGraph& onnx) {
  // Going backwards finds each pattern by its last node, and leaves out the
  // nodes that nothing reads or that only a pattern does.
  const auto& nodes = outputs[0].graph().nodes();
  std::vector<bool> needed(nodes.size());
  for (const graph::Value output : outputs) needed[output.node().id] = true;
  std::vector<std::pair<graph::Value, Translation>> steps;
  std::vector<graph::Value> without_rows;
  for (const graph::Node& node : std::views::reverse(nodes)) {
    const graph::Value result = node.outputs[0];
    if (!needed[node.id]) continue;
    if (!result.has_rows()) {
      without_rows.push_back(result);
    } else if (node.op != &graph::kInput) {
      std::optional<Translation> translation = TranslationOfPattern(node);
      if (!translation) {
        ABSL_ASSIGN_OR_RETURN(translation, TranslationOfOp(node));
      }
      for (const graph::Value input : translation->inputs)
        needed[input.node().id] = true;
      steps.emplace_back(result, *std::move(translation));
    }
  }
  ABSL_RETURN_IF_ERROR(values.Compute(without_rows, weights));
  std::ranges::reverse(steps);
  for (const auto& [result, step] : steps)
    values.Set(result, step.write({onnx, values, *step.node, step.inputs}));
  return absl::OkStatus();
}

}  // namespace lockstep::client
