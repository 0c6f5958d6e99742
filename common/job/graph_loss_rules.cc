#include "common/job/graph_loss_rules.h"

#include <algorithm>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/job/outputs.h"

namespace lockstep {
namespace {

absl::Status CheckSharesOneLoss(const JobOutput& output, const JobOutput& first,
                                bool several) {
  const v1::Output& spec = output.spec;
  if (!output.by_graph) {
    return BadInput(
        "%s: the loss graph covers all outputs, so each must have it",
        output.Key("loss"));
  }
  if (spec.loss_weight() != 1) {
    return BadInput("%s: the loss graph weighs its own terms; remove this key",
                    output.Key("loss_weight"));
  }
  if (spec.weight() == first.spec.weight() &&
      (!several || spec.class_weight().empty()))
    return absl::OkStatus();
  return BadInput(
      "%s: the loss graph takes one weight for each row; use data.weight",
      output.Key(spec.class_weight().empty() ? "weight" : "class_weight"));
}

}  // namespace

absl::Status CheckGraphLoss(const v1::JobSpec& job, const Wiring& wiring) {
  const std::vector<JobOutput> outputs = OutputsOf(job);
  if (std::ranges::none_of(outputs, &JobOutput::by_graph))
    return absl::OkStatus();
  for (const JobOutput& output : outputs) {
    ABSL_RETURN_IF_ERROR(
        CheckSharesOneLoss(output, outputs[0], outputs.size() > 1));
  }
  const v1::OpGraph* const graph = GraphOfLoss(job);
  const auto has_loss = [](const WiredLayer& layer) {
    return layer.spec != nullptr && !layer.spec->graph().loss().empty();
  };
  if (graph == nullptr || std::ranges::count_if(wiring.layers, has_loss) != 1) {
    return BadInput(
        "%s.graph: needs exactly one `graph` layer that has a loss, outside "
        "any block; or else name a loss such as mse",
        outputs[0].Key("loss"));
  }
  if (graph->labels_size() == std::ssize(outputs)) return absl::OkStatus();
  return BadInput("outputs: the job has %d, but its graph has labels for %d",
                  outputs.size(), graph->labels_size());
}

}  // namespace lockstep
