#include "common/plan/retrieval_notes.h"

#include <algorithm>

#include "common/job/retrieval_rules.h"

namespace lockstep {

void NoteUncountedCandidates(const v1::JobSpec& job, v1::Plan& plan) {
  const Wiring wiring = *Wiring::Of(job);
  const std::vector<JobOutput> outputs = OutputsOf(job);
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if (!outputs[i].spec.loss().has_in_batch_softmax()) continue;
    const WiredTowers towers = *FindTowers(job, wiring, i);
    const auto could_be_id = [&](const v1::Feature& feature) {
      return feature.has_ids() && feature.ids().bag() == 0 &&
             std::ranges::count(towers.inputs, feature.input()) > 0;
    };
    if (towers.id_column >= 0 ||
        std::ranges::none_of(plan.encoding().features(), could_be_id))
      continue;
    plan.add_notes(outputs[i].Key("loss") +
                   ".in_batch_softmax: ranks popular candidates too low unless "
                   "it can count them; if a column is the candidate's own id, "
                   "name it under candidate_id");
  }
}

}  // namespace lockstep
