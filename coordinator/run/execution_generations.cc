// How an execution forms a generation.
#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "common/base/numerics_version.h"
#include "common/job/job_rules.h"
#include "common/job/run_state.h"
#include "coordinator/run/execution.h"

namespace lockstep::coordinator {

void Execution::Advance(int share, Effects& effects) {
  if (!unlogged_.empty()) {
    context_.Log(run_.id, "was paused: " + std::exchange(unlogged_, ""),
                 effects);
    return;
  }
  if (members_.empty() && spares_.empty()) {
    read_name_.clear();
    read_bytes_ = std::string();
    return;
  }
  const bool working = phase_ == Phase::kPlanning || phase_ == Phase::kTraining;
  const bool waits_for_disk = checkpointer_.writing() || !reading_.empty();
  const int present = members_.size() + spares_.size();
  if (regroup_ || route_.IsBroken() ||
      (working && (staying() < present || share < staying()))) {
    Halt(effects);
  } else if (!waits_for_disk &&
             context_.uptime - last_activity_ > context_.options.stall_limit) {
    Setback(absl::StrFormat("every worker was waiting for %s",
                            absl::FormatDuration(context_.options.stall_limit)),
            effects);
  } else if (phase_ == Phase::kHalting) {
    if (!waits_for_disk &&
        std::ranges::all_of(members_, [](const Member& member) {
          return member.halted.has_value();
        }))
      Decide(share, effects);
  } else if (phase_ == Phase::kTraining && members_.size() == 1 && progress_ &&
             checkpointer_.TakeDue()) {
    // A lone worker gets no sums that could carry the request.
    v1::CoordinatorMessage save;
    save.mutable_save();
    Send(members_, std::move(save), effects);
  }
}

void Execution::Halt(Effects& effects) {
  regroup_ = false;
  generation_ = context_.NewId();
  phase_ = Phase::kHalting;
  halted_at_ = context_.uptime;
  route_.End();
  reports_.clear();
  if (progress_) {
    last_known_.set_steps(progress_->steps());
    last_known_.set_epochs(progress_->epochs());
  }
  progress_.reset();
  checkpointer_.NewGeneration();
  NoteActivity();
  for (Member& member : members_) member = {member.worker};
  for (Worker* spare : std::exchange(spares_, {})) members_.push_back({spare});
  v1::CoordinatorMessage halt;
  halt.mutable_halt()->set_known_epochs(std::ssize(run_.history));
  halt.mutable_halt()->set_run(RunName(run_.id));
  Send(members_, std::move(halt), effects);
}

bool Execution::pinned() const {
  return run_.job.has_workers() || context_.options.all_workers;
}

Placement::Offer Execution::Offer(size_t members) const {
  Placement::Offer offer = {.lanes = run_.plan->lanes(), .pinned = pinned()};
  for (size_t i = 0; i < members; ++i)
    offer.workers.push_back(members_[i].worker->id);
  for (const Worker* spare : spares_) offer.workers.push_back(spare->id);
  return offer;
}

const v1::Report* Execution::Holding(const Member& member) const {
  const v1::Halted& halted = *member.halted;
  if (!run_.plan || !halted.has_report() || halted.lineage() != run_.lineage)
    return nullptr;
  const int64_t last_step =
      run_.job.epochs() * StepsPerEpoch(run_.job, run_.plan->train_rows());
  return halted.report().state().outcome().steps() <= last_step
             ? &halted.report()
             : nullptr;
}

bool Execution::Holds(const Member& member,
                      const v1::StateSummary& state) const {
  const v1::Report* const held = Holding(member);
  return held && held->state().digest() == state.digest();
}

void Execution::Decide(int share, Effects& effects) {
  // A run that failed keeps what it has, unless only its files are at fault.
  if (!hold_.empty() ||
      (run_.Is(v1::RUN_STATE_FAILED) && !run_.stopped->bad_input())) {
    ReleaseAllBut(0, effects);
    return;
  }
  const v1::Checkpoint* const checkpoint = run_.LatestCheckpoint();
  const v1::StateSummary saved =
      checkpoint ? checkpoint->state() : v1::StateSummary();
  v1::StateSummary newest = saved;
  const v1::Report* newer = nullptr;
  for (const Member& member : members_) {
    const v1::Report* const held = Holding(member);
    if (!held ||
        Position(held->state().outcome()) <= Position(newest.outcome()))
      continue;
    newer = held;
    newest = held->state();
  }
  if (newer && ReviewHeldStates(*newer, effects)) return;

  std::ranges::stable_sort(members_, std::greater(), [&](const Member& member) {
    return std::pair(member.worker->usable() && CapacityOf(*member.worker) > 0,
                     Holds(member, newest));
  });
  const auto holds_newest = [&](const Member& member) {
    return Holds(member, newest);
  };
  const bool finished =
      newest.has_outcome() && IsFinal(newest.outcome(), run_.job);
  const int wanted = finished ? 0 : std::min(share, staying());
  int capacity = 0;
  for (int i = 0; i < wanted; ++i) capacity += CapacityOf(*members_[i].worker);
  const int keep = capacity < LaneCount(run_.job) ? 0 : wanted;
  const Deal deal =
      run_.plan && keep > 0 ? placement_.Choose(Offer(keep)) : Deal();
  const auto spares = std::stable_partition(
      members_.begin(), members_.begin() + keep, [&](const Member& member) {
        return deal.empty() || deal.contains(member.worker->id);
      });
  const bool all_hold = std::all_of(members_.begin(), spares, holds_newest);
  if (newer && (keep == 0 || !all_hold || staying() < std::ssize(members_))) {
    phase_ = Phase::kSaving;
    checkpointer_.Confirm(newest, effects);
    v1::CoordinatorMessage save;
    save.mutable_save();
    Send({&*std::ranges::find_if(members_, holds_newest), 1}, std::move(save),
         effects);
    return;
  }
  if (finished && run_.active()) {
    Stop(v1::RUN_STATE_SUCCEEDED, "", false, effects);
    return;
  }

  ReleaseAllBut(keep, effects);
  if (members_.empty()) return;
  const v1::Checkpoint* const file = all_hold ? nullptr : run_.LatestFile();
  if (!run_.plan) {
    StartPlanning(effects);
  } else if (file && file->file() != read_name_) {
    reading_ = file->file();
    effects.reads.push_back({run_.id, reading_});
  } else {
    StartTraining(newest, deal, effects);
  }
}

// Returns whether the journal must change before anything else is decided.
bool Execution::ReviewHeldStates(const v1::Report& newest, Effects& effects) {
  const v1::Outcome& outcome = newest.state().outcome();
  std::map<WorkerId, std::string> digests;
  for (const Member& member : members_) {
    const v1::Report* const held = Holding(member);
    if (held && Position(held->state().outcome()) == Position(outcome))
      digests[member.worker->id] = held->state().digest();
  }
  return CatchDivergence(digests, outcome, effects) ||
         RecordEpochs(newest, effects);
}

void Execution::ReleaseAllBut(int keep, Effects& effects) {
  // After a hold, what they keep in memory may be the only copy.
  if (hold_.empty()) {
    v1::CoordinatorMessage forget;
    forget.mutable_forget();
    Send(absl::MakeSpan(members_).subspan(keep), std::move(forget), effects);
  }
  for (; std::ssize(members_) > keep; members_.pop_back()) {
    members_.back().worker->run = 0;
    if (hold_.empty()) members_.back().worker->lineage = 0;
  }
}

void Execution::StartPlanning(Effects& effects) {
  phase_ = Phase::kPlanning;
  v1::CoordinatorMessage order;
  v1::PlanOrder& plan = *order.mutable_plan();
  const v1::SubmitRequest& request = run_.submitted.request();
  *plan.mutable_job() = run_.job;
  if (request.model().has_encoding())
    *plan.mutable_encoding() = request.model().encoding();
  *plan.mutable_upload() = request.upload();
  plan.set_lineage(run_.lineage);
  plan.set_workers(members_.size());
  for (int place = 0; place < std::ssize(members_); ++place) {
    plan.set_place(place);
    Send({&members_[place], 1}, order, effects);
  }
}

void Execution::StartTraining(const v1::StateSummary& state, const Deal& deal,
                              Effects& effects) {
  if (last_dealt_.empty() &&
      run_.plan->numerics_version() != kNumericsVersion) {
    context_.Log(
        run_.id,
        absl::StrFormat("it began under numerics version %d and goes on under "
                        "%d, so its digest may differ from an unbroken run's",
                        run_.plan->numerics_version(), kNumericsVersion),
        effects);
  }
  phase_ = Phase::kTraining;
  last_known_ = state.outcome();
  furthest_ = std::max(furthest_, Position(state.outcome()));
  for (size_t i = deal.size(); i < members_.size(); ++i)
    spares_.push_back(members_[i].worker);
  ReleaseAllBut(deal.size(), effects);
  for (Worker* spare : spares_) spare->run = run_.id;
  std::vector<const Worker*> workers;
  std::vector<LaneRange> held;
  for (const Member& member : members_) {
    workers.push_back(member.worker);
    held.push_back(
        {held.empty() ? 0 : held.back().end(), deal.at(member.worker->id)});
  }
  placement_.Begin(deal, halted_at_);
  last_dealt_.Clear();

  v1::CoordinatorMessage order;
  v1::TrainOrder& train = *order.mutable_train();
  *train.mutable_job() = run_.job;
  *train.mutable_plan() = *run_.plan;
  *train.mutable_upload() = run_.submitted.request().upload();
  train.set_lineage(run_.lineage);
  if (const std::string note = route_.Begin(workers, held, train);
      !note.empty())
    context_.Log(run_.id, note, effects);
  std::vector<Member> lacking;
  for (size_t i = 0; i < members_.size(); ++i) {
    Member& member = members_[i];
    member.lanes = held[i];
    member.worker->lineage = run_.lineage;
    v1::Assignment& assignment = *last_dealt_.Add();
    assignment.set_worker(member.worker->name);
    assignment.set_first_lane(held[i].first);
    assignment.set_lane_count(held[i].count);
    train.set_first_lane(held[i].first);
    train.set_lane_count(held[i].count);
    if (Holds(member, state)) {
      train.set_start(v1::TrainOrder::START_OWN_STATE);
    } else if (run_.LatestFile()) {
      train.set_start(state.has_outcome() ? v1::TrainOrder::START_CHECKPOINT
                                          : v1::TrainOrder::START_MODEL);
      lacking.push_back({member.worker});
    } else {
      train.set_start(v1::TrainOrder::START_SEED);
    }
    Send({&member, 1}, order, effects);
  }
  read_name_.clear();
  for (v1::FilePiece& piece : CutIntoPieces(std::exchange(read_bytes_, {}),
                                            context_.options.chunk_bytes)) {
    v1::CoordinatorMessage message;
    *message.mutable_file() = std::move(piece);
    Send(lacking, std::move(message), effects);
  }
}

}  // namespace lockstep::coordinator
