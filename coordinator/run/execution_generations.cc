// How an Execution ends one generation and starts the next. It only carries out
// the steps: next_generation.cc decides them.
#include <algorithm>
#include <utility>

#include "absl/functional/overload.h"
#include "absl/strings/str_format.h"
#include "common/base/numerics_version.h"
#include "common/job/run_state.h"
#include "coordinator/run/execution.h"
#include "coordinator/run/orders.h"
#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

// A worker that dies also breaks its peers' streams. Waiting this long lets the
// death be reported as one, and not as a fault of the network.
constexpr absl::Duration kDeathShowsWithin = absl::Seconds(1);

}  // namespace

void Execution::Recruit(Worker& worker) {
  // The next measurement shows whether a newcomer is worth a halt.
  if (generation_.Is<Training>() && !membership_.members().empty() &&
      !pinned() && placement_.has_measured()) {
    return membership_.AddSpare(worker);
  }
  membership_.AddMember(worker);
  generation_.must_end = true;
}

void Execution::Advance(int share, Effects& effects) {
  CHECK(effects.empty());
  if (const std::string reason = hold_.TakeUnrecorded(); !reason.empty()) {
    context_.RecordIncident(run_.id, "was paused: " + reason, effects);
    return;
  }
  if (membership_.empty()) {
    DropArrivals(effects);
    return reader_.Forget();
  }

  const std::vector<Worker*>& members = membership_.members();
  Halting* const halting = generation_.As<Halting>();
  const Training* const training = generation_.As<Training>();
  const int staying = membership_.Staying();
  const bool must_shrink = (training || generation_.Is<Planning>()) &&
                           (staying < membership_.size() || share < staying);
  const bool peer_is_lost =
      training && training->peer_lost_at &&
      context_.uptime - *training->peer_lost_at > kDeathShowsWithin;
  if (generation_.must_end || must_shrink || peer_is_lost) {
    // Reports that are still waiting may show that the replicas disagree. The
    // flag keeps more from arriving while their records are synced.
    generation_.must_end = true;
    ClearBacklog(effects);
    if (effects.empty()) Halt(effects);
    return;
  }
  if (waits_for_disk()) return;

  const absl::Duration stall_limit = context_.options.stall_limit;
  if (context_.uptime - generation_.last_activity > stall_limit) {
    if (training && !progress_.is_stepping()) route_.NoteNoFirstStep();
    Setback("every worker was waiting for " + absl::FormatDuration(stall_limit),
            effects);
  } else if (halting && std::ranges::all_of(members, [&](const Worker* member) {
               return halting->answers.contains(member->id);
             })) {
    TakeNextStep(*halting, share, effects);
  } else if (training && !members.empty() && progress_.is_stepping() &&
             writer_.TakeDue()) {
    Orders(generation_.id, effects.messages).Save(members[0]);
  }
}

void Execution::Halt(Effects& effects) {
  CHECK(generation_.backlog.empty());
  generation_ = {.id = context_.NewId(),
                 .phase = Halting{.since = context_.uptime},
                 .last_activity = context_.uptime};
  membership_.Regroup();
  progress_.Halt();
  DropArrivals(effects);
  reader_.NewGeneration();
  Orders(generation_.id, effects.messages).Halt(membership_.members(), run_);
}

void Execution::TakeNextStep(Halting& halting, int share, Effects& effects) {
  CHECK(membership_.spares().empty());
  if (hold_.active()) return ReleaseAllBut(0, effects);
  const std::vector<Worker*>& members = membership_.members();
  std::vector<HaltedMember> halted;
  halted.reserve(members.size());
  for (const Worker* member : members) {
    halted.push_back({member->id,
                      member->usable() ? membership_.CapacityOf(*member) : 0,
                      &halting.answers.at(member->id)});
  }
  const NextGeneration next = DecideNextGeneration(
      run_, halted, share, placement_, pinned(),
      run_.plan && route_.PassesState(members, *run_.plan));
  membership_.Rank(next.ranking);

  Orders orders(generation_.id, effects.messages);
  std::visit(
      absl::Overload{
          [&](const NextGeneration::ReleaseAll&) { ReleaseAllBut(0, effects); },
          [&](const NextGeneration::Rewind& step) {
            Rewind(step.disagreement, step.steps, effects);
          },
          [&](const NextGeneration::RecordEpochs& step) {
            for (const v1::EpochReport& epoch : step.epochs)
              *effects.Record(run_.id).mutable_epoch() = epoch;
          },
          [&](const NextGeneration::Save& step) {
            generation_.phase = Saving{std::move(halting)};
            writer_.Confirm(step.state, effects);
            orders.Save(members[step.holder_rank]);
          },
          [&](const NextGeneration::Succeed&) {
            Stop(v1::RUN_STATE_SUCCEEDED, "", effects);
          },
          [&](const NextGeneration::Plan& step) {
            ReleaseAllBut(step.keep, effects);
            generation_.phase = Planning{};
            orders.Plan(members, run_);
          },
          [&](const NextGeneration::Train& step) {
            ReleaseAllBut(step.keep, effects);
            // This step is decided again once the file has been checked.
            if (step.file && !reader_.HasChecked(*step.file))
              return reader_.Check(*step.file, effects);
            StartTraining(step, halting.since, effects);
          }},
      next.step);
}

void Execution::StartTraining(const NextGeneration::Train& step,
                              absl::Duration halted_at, Effects& effects) {
  if (membership_.last_assignment().empty() &&
      run_.plan->numerics_version() != kNumericsVersion) {
    context_.RecordIncident(
        run_.id,
        absl::StrFormat("it began under numerics version %d and goes on under "
                        "%d, so its digest may differ from an unbroken run's",
                        run_.plan->numerics_version(), kNumericsVersion),
        effects);
  }
  const std::vector<LaneRange> lanes = membership_.AssignLanes(step.lanes);
  const std::vector<Worker*>& members = membership_.members();
  generation_.phase = Training{.reducer = Reducer(lanes)};
  placement_.Begin(step.lanes, halted_at);
  progress_.Start(step.state.outcome());
  retries_.NoteStart(Position(step.state.outcome()));

  v1::TrainOrder common = CommonTrainOrder(run_);
  if (const std::string note =
          route_.Begin(members, lanes, step.from_peers, common);
      !note.empty()) {
    context_.RecordIncident(run_.id, note, effects);
  }
  Orders orders(generation_.id, effects.messages);
  orders.Forget(membership_.spares());
  reader_.Send(orders.Train(members, lanes, step, std::move(common)),
               generation_.id, effects);
}

void Execution::ReleaseAllBut(int keep, Effects& effects) {
  const std::vector<Worker*> released = membership_.ReleaseAllBut(keep);
  // During a hold, what they have in memory may be the only copy.
  if (!hold_.active())
    Orders(generation_.id, effects.messages).Forget(released);
}

}  // namespace lockstep::coordinator
