#include "coordinator/run/next_generation.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "common/job/job_rules.h"
#include "common/job/run_state.h"
#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

using HaltedMembers = absl::Span<const HaltedMember>;

int64_t PositionOf(const v1::Report& report) {
  return Position(report.state().outcome());
}

// Returns null unless the member holds a state that the run can go on from. It
// may be of another run, from before a rewind, or past an end that was lowered.
const v1::Report* HeldState(const StoredRun& run, const HaltedMember& member) {
  const v1::Halted& answer = *member.answer;
  if (!run.plan || !answer.has_report() || answer.lineage() != run.lineage)
    return nullptr;
  return answer.report().state().outcome().steps() <= run.LastStep()
             ? &answer.report()
             : nullptr;
}

// Returns the newest state in memory, or null if none is newer than `saved`.
const v1::Report* NewestUnsaved(const StoredRun& run, HaltedMembers members,
                                const v1::StateSummary& saved) {
  const v1::Report* newest = nullptr;
  int64_t furthest = Position(saved.outcome());
  for (const HaltedMember& member : members) {
    const v1::Report* const held = HeldState(run, member);
    if (!held || PositionOf(*held) <= furthest) continue;
    newest = held;
    furthest = PositionOf(*held);
  }
  return newest;
}

Digests DigestsAt(int64_t position, const StoredRun& run,
                  HaltedMembers members) {
  Digests digests;
  for (const HaltedMember& member : members) {
    const v1::Report* const held = HeldState(run, member);
    if (held && PositionOf(*held) == position)
      digests[member.id] = held->state().digest();
  }
  return digests;
}

std::set<WorkerId> HoldersOf(const v1::StateSummary& state,
                             const StoredRun& run, HaltedMembers members) {
  std::set<WorkerId> holders;
  for (const HaltedMember& member : members) {
    const v1::Report* const held = HeldState(run, member);
    if (held && held->state().digest() == state.digest())
      holders.insert(member.id);
  }
  return holders;
}

std::vector<WorkerId> IdsOf(HaltedMembers members) {
  std::vector<WorkerId> ids;
  ids.reserve(members.size());
  for (const HaltedMember& member : members) ids.push_back(member.id);
  return ids;
}

bool CanHoldAllLanes(const StoredRun& run, HaltedMembers members) {
  int capacity = 0;
  for (const HaltedMember& member : members) capacity += member.capacity;
  return capacity >= LaneCount(run.job);
}

// Steps 4 and 5 of the rule. `state` is the newest.
NextGeneration ReassignLanes(const v1::StateSummary& state, bool is_saved,
                             const StoredRun& run, HaltedMembers halted,
                             int share, const Placement& placement, bool pinned,
                             bool peers_pass_state) {
  std::set<WorkerId> holders = HoldersOf(state, run, halted);
  const auto holds = [&](const HaltedMember& member) {
    return holders.contains(member.id);
  };
  const auto stays = [](const HaltedMember& member) {
    return member.capacity > 0;
  };
  // Holders are preferred, because they need no checkpoint to start.
  std::vector<HaltedMember> members(halted.begin(), halted.end());
  std::ranges::stable_sort(members, std::greater(), [&](const auto& member) {
    return std::pair(stays(member), holds(member));
  });

  const bool finished =
      state.has_outcome() && IsFinal(state.outcome(), run.job);
  const int staying = std::ranges::count_if(members, stays);
  const int wanted = finished ? 0 : std::min(share, staying);
  const HaltedMembers candidates = HaltedMembers(members).first(wanted);
  const int keep = CanHoldAllLanes(run, candidates) ? wanted : 0;
  LaneAssignment lanes;
  if (run.plan && keep > 0)
    lanes = placement.Choose({IdsOf(candidates), run.plan->lanes(), pinned});
  const auto first_spare = std::stable_partition(
      members.begin(), members.begin() + keep, [&](const HaltedMember& member) {
        return lanes.empty() || lanes.contains(member.id);
      });
  const bool all_hold = std::all_of(members.begin(), first_spare, holds);
  const bool from_peers = peers_pass_state && !all_hold &&
                          std::any_of(members.begin(), first_spare, holds);
  const bool needs_file = !all_hold && !from_peers;

  NextGeneration next = {.ranking = IdsOf(members)};
  if (!is_saved && (keep == 0 || needs_file || staying < std::ssize(members))) {
    const int rank = std::ranges::find_if(members, holds) - members.begin();
    CHECK_LT(rank, std::ssize(members)) << "an unsaved state has a holder";
    next.step = NextGeneration::Save{rank, state};
  } else if (finished && run.active()) {
    next.step = NextGeneration::Succeed{};
  } else if (keep == 0) {
    next.step = NextGeneration::ReleaseAll{};
  } else if (!run.plan) {
    next.step = NextGeneration::Plan{keep};
  } else {
    next.step = NextGeneration::Train{keep,
                                      std::move(lanes),
                                      state,
                                      std::move(holders),
                                      needs_file ? run.LatestFile() : nullptr,
                                      from_peers};
  }
  return next;
}

}  // namespace

NextGeneration DecideNextGeneration(const StoredRun& run, HaltedMembers members,
                                    int share, const Placement& placement,
                                    bool pinned, bool peers_pass_state) {
  // A failed run saves nothing more, since its state may be the cause, unless
  // only its data files are at fault.
  if (run.Is(v1::RUN_STATE_FAILED) && !run.stopped->bad_input())
    return {IdsOf(members), NextGeneration::ReleaseAll{}};

  const v1::Checkpoint* const checkpoint = run.LatestCheckpoint();
  const v1::StateSummary& saved =
      checkpoint ? checkpoint->state() : v1::StateSummary::default_instance();
  const v1::Report* const unsaved = NewestUnsaved(run, members, saved);
  if (unsaved) {
    if (const std::optional<Disagreement> disagreement =
            CompareReplicas(DigestsAt(PositionOf(*unsaved), run, members))) {
      return {IdsOf(members),
              NextGeneration::Rewind{*disagreement,
                                     unsaved->state().outcome().steps()}};
    }
    std::vector<v1::EpochReport> missed =
        EpochsAfter(std::ssize(run.history), *unsaved);
    if (!missed.empty())
      return {IdsOf(members), NextGeneration::RecordEpochs{std::move(missed)}};
  }
  return ReassignLanes(unsaved ? unsaved->state() : saved,
                       /*is_saved=*/!unsaved, run, members, share, placement,
                       pinned, peers_pass_state);
}

}  // namespace lockstep::coordinator
