#include "coordinator/run/agreement.h"

namespace lockstep::coordinator {

std::optional<Disagreement> CompareReplicas(
    const std::map<WorkerId, std::string>& digests) {
  std::map<std::string, size_t> votes;
  for (const auto& [worker, digest] : digests) ++votes[digest];
  if (votes.size() <= 1) return std::nullopt;
  Disagreement disagreement;
  for (const auto& [worker, digest] : digests) {
    if (2 * votes[digest] > digests.size()) {
      disagreement.has_majority = true;
    } else {
      disagreement.suspects.push_back(worker);
    }
  }
  return disagreement;
}

}  // namespace lockstep::coordinator
