#include "coordinator/run/membership.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/messages.h"
#include "common/job/job_rules.h"
#include "glog/logging.h"

namespace lockstep::coordinator {

std::vector<WorkerId> Membership::Ids() const {
  std::vector<WorkerId> ids;
  ids.reserve(size());
  for (const Worker* member : members_) ids.push_back(member->id);
  for (const Worker* spare : spares_) ids.push_back(spare->id);
  return ids;
}

int Membership::Staying() const {
  const auto stays = [&](const Worker* member) {
    return member->usable() && CapacityOf(*member) > 0;
  };
  return std::ranges::count_if(members_, stays) +
         std::ranges::count_if(spares_, &Worker::usable);
}

void Membership::AddMember(Worker& worker) {
  CHECK_EQ(std::exchange(worker.run, run_.id), kNoRun);
  members_.push_back(&worker);
}

void Membership::AddSpare(Worker& worker) {
  CHECK_EQ(std::exchange(worker.run, run_.id), kNoRun);
  spares_.push_back(&worker);
}

bool Membership::Remove(Worker& worker) {
  CHECK_EQ(std::exchange(worker.run, kNoRun), run_.id);
  lanes_.erase(worker.id);
  const bool was_member = std::erase(members_, &worker) > 0;
  const bool was_spare = std::erase(spares_, &worker) > 0;
  CHECK_NE(was_member, was_spare);
  return was_member;
}

std::vector<Worker*> Membership::ReleaseAllBut(int keep) {
  CHECK(lanes_.empty()) << "workers are released only while halted";
  CHECK_LE(keep, std::ssize(members_));
  std::vector<Worker*> released(members_.begin() + keep, members_.end());
  members_.resize(keep);
  for (Worker* const worker : released) worker->run = kNoRun;
  return released;
}

void Membership::Regroup() {
  lanes_.clear();
  members_.insert(members_.end(), spares_.begin(), spares_.end());
  spares_.clear();
}

void Membership::Rank(absl::Span<const WorkerId> ranking) {
  CHECK_EQ(ranking.size(), members_.size());
  std::map<WorkerId, Worker*> unranked;
  for (Worker* const member : members_) unranked[member->id] = member;
  for (size_t rank = 0; rank < ranking.size(); ++rank) {
    const auto member = unranked.extract(ranking[rank]);
    CHECK(!member.empty()) << "worker " << ranking[rank] << " is no member";
    members_[rank] = member.mapped();
  }
}

std::vector<LaneRange> Membership::AssignLanes(const LaneAssignment& lanes) {
  CHECK(spares_.empty() && lanes_.empty()) << "Regroup() comes first";
  CHECK_LE(lanes.size(), members_.size());
  spares_.assign(members_.begin() + lanes.size(), members_.end());
  members_.resize(lanes.size());
  lanes_ = lanes;
  last_assignment_.Clear();
  std::vector<LaneRange> ranges;
  for (const Worker* member : members_) {
    const LaneRange range = {ranges.empty() ? 0 : ranges.back().end(),
                             LanesOf(*member)};
    CHECK_GT(range.count, 0) << "worker " << member->id << " got no lanes";
    ranges.push_back(range);
    v1::Assignment& shown = *last_assignment_.Add();
    shown.set_worker(member->name);
    shown.set_first_lane(range.first);
    shown.set_lane_count(range.count);
  }
  return ranges;
}

int Membership::LanesOf(const Worker& worker) const {
  const auto found = lanes_.find(worker.id);
  return found == lanes_.end() ? 0 : found->second;
}

int Membership::CapacityOf(const Worker& worker) const {
  return capacities_.Of(worker.id, LaneCount(run_.job), MostWorkers());
}

Demand Membership::demand() const {
  const int most = MostWorkers();
  const int needed =
      capacities_.limits().empty()
          ? 1
          : capacities_.Needed(workers_, LaneCount(run_.job), most);
  if (needed == 0) return {.most = 0};
  if (!run_.job.has_workers() || !run_.plan)
    return {.fewest = needed, .asked = needed, .most = most};
  // A job with `workers: N` waits for all N only at its start. After that it
  // goes on with fewer.
  return {.fewest = HasStarted() ? needed : most, .asked = most, .most = most};
}

std::string Membership::WhyWaiting() const {
  const Demand wanted = demand();
  const int usable = CountUsable(workers_);
  std::string reason;
  if (wanted.most == 0) {
    reason = "needs more workers that can hold it; " + capacities_.reason();
  } else if (usable < wanted.fewest) {
    reason = absl::StrFormat("needs %s, and the cluster has %d",
                             Counted(wanted.fewest, "worker"), usable);
  } else {
    reason = absl::StrFormat("needs %s, and other runs have them",
                             Counted(wanted.fewest, "worker"));
  }
  const auto unfit = std::ranges::find_if(
      workers_, [](const auto& entry) { return !entry.second.fault.empty(); });
  if (unfit != workers_.end() && usable < wanted.fewest) {
    absl::StrAppend(&reason, "; worker ", unfit->second.name,
                    " is set aside: ", unfit->second.fault);
  }
  return reason;
}

int Membership::MostWorkers() const {
  const int lanes = LaneCount(run_.job);
  return run_.job.has_workers() ? std::min(run_.job.workers(), lanes) : lanes;
}

bool Membership::HasStarted() const {
  return !last_assignment_.empty() || !run_.checkpoints.empty() ||
         (!run_.history.empty() && !run_.submitted.has_start());
}

}  // namespace lockstep::coordinator
