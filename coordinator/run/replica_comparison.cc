#include "coordinator/run/replica_comparison.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/job/run_state.h"

namespace lockstep::coordinator {

std::optional<Disagreement> CompareReplicas(const Digests& digests) {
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

std::string BlameSuspects(const Disagreement& disagreement, int64_t steps,
                          absl::Span<Worker* const> members) {
  std::vector<std::string> names;
  for (Worker* const member : members) {
    if (std::ranges::count(disagreement.suspects, member->id) == 0) continue;
    names.push_back(member->name);
    member->diverged |= disagreement.has_majority;
  }
  return absl::StrFormat(
      "%s %s diverged from %s by step %d; going back to the last checkpoint",
      names.size() == 1 ? "worker" : "workers", absl::StrJoin(names, " and "),
      disagreement.has_majority ? "the others" : "each other", steps);
}

std::optional<ReportSet> ReportCollector::Add(
    WorkerId from, const v1::Report& report,
    absl::Span<Worker* const> members) {
  if (members.empty()) return std::nullopt;
  const v1::Outcome& outcome = report.state().outcome();
  const auto position = by_position_.try_emplace(Position(outcome)).first;
  std::map<WorkerId, v1::Report>& reports = position->second;
  reports[from] = report;
  if (reports.size() < members.size()) return std::nullopt;

  ReportSet set = {.outcome = outcome};
  for (const auto& [worker, each] : reports)
    set.digests[worker] = each.state().digest();
  set.from_leader = std::move(reports[members.front()->id]);
  by_position_.erase(by_position_.begin(), std::next(position));
  return set;
}

}  // namespace lockstep::coordinator
