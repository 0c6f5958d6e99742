// What an execution does when something happens. execution_generations.cc has
// how it forms a generation.
#include "coordinator/run/execution.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"
#include "common/job/job_rules.h"
#include "common/job/run_state.h"
#include "coordinator/run/agreement.h"
#include "coordinator/state/run_commands.h"
#include "coordinator/state/stored_checkpoint.h"

namespace lockstep::coordinator {

Execution::Execution(const StoredRun& run, const WorkerTable& workers,
                     Context& context)
    : run_(run),
      workers_(workers),
      context_(context),
      checkpointer_(run, context),
      route_(context) {}

Demand Execution::demand() const {
  if (!run_.active() || !hold_.empty()) return {.most = 0};
  const int most = MostWorkers();
  const int needed =
      capacities_.limits().empty()
          ? 1
          : capacities_.Needed(workers_, LaneCount(run_.job), most);
  if (needed == 0) return {.most = 0};
  if (!run_.job.has_workers() || !run_.plan)
    return {.fewest = needed, .asked = needed, .most = most};
  // Only the start waits for them all. After that the run goes on with fewer.
  return {.fewest = has_started() ? needed : most, .asked = most, .most = most};
}

int Execution::MostWorkers() const {
  const int lanes = LaneCount(run_.job);
  return run_.job.has_workers() ? std::min(run_.job.workers(), lanes) : lanes;
}

bool Execution::has_started() const {
  return !last_dealt_.empty() || !run_.checkpoints.empty() ||
         (!run_.history.empty() && !run_.submitted.has_start());
}

int Execution::CapacityOf(const Worker& worker) const {
  return capacities_.Of(worker.id, LaneCount(run_.job), MostWorkers());
}

int Execution::staying() const {
  return std::ranges::count_if(members_,
                               [&](const Member& member) {
                                 return member.worker->usable() &&
                                        CapacityOf(*member.worker) > 0;
                               }) +
         std::ranges::count_if(spares_, &Worker::usable);
}

void Execution::Recruit(Worker& worker) {
  worker.run = run_.id;
  // The next measurement shows whether it is worth a halt.
  if (phase_ == Phase::kTraining && !members_.empty() && !pinned() &&
      placement_.has_measured()) {
    spares_.push_back(&worker);
    return;
  }
  members_.push_back({&worker});
  regroup_ = true;
}

int Execution::LanesOf(const Worker& worker) const {
  const auto member = std::ranges::find(members_, &worker, &Member::worker);
  return member == members_.end() ? 0 : member->lanes.count;
}

std::string Execution::Account(const Worker& worker,
                               const std::string& what) const {
  std::string text = absl::StrCat("worker ", worker.name, " ", what);
  if (LanesOf(worker) > 0)
    absl::StrAppend(&text, ", holding ", Counted(LanesOf(worker), "lane"));
  if (phase_ == Phase::kPlanning) text += ", in the first pass";
  return text;
}

void Execution::NoteLeaving(const Worker& worker, Effects& effects) const {
  context_.Log(run_.id, Account(worker, "was told to stop"), effects);
}

void Execution::Lose(Worker& worker, const std::string& what,
                     Effects& effects) {
  if (std::erase(spares_, &worker) > 0) {
    context_.Log(run_.id, Account(worker, what), effects);
  } else if (!worker.fault.empty()) {
    // No try is used up, since the worker is not tried again.
    context_.Log(run_.id, absl::StrCat("worker ", worker.name, " ", what),
                 effects);
    regroup_ = true;
  } else {
    Setback(Account(worker, what), effects);
  }
  std::erase_if(members_,
                [&](const Member& member) { return member.worker == &worker; });
  worker.run = 0;
}

void Execution::Handle(Worker& from, v1::WorkerMessage message,
                       Effects& effects) {
  if (message.generation() != generation_) return;
  NoteActivity();
  if (message.has_failure()) {
    TakeFailure(from, message.failure(), effects);
  } else if (message.has_halted() && phase_ == Phase::kHalting) {
    std::ranges::find(members_, &from, &Member::worker)->halted =
        std::move(*message.mutable_halted());
  } else if (message.has_plan() && phase_ == Phase::kPlanning && !run_.plan) {
    *effects.Record(run_.id).mutable_planned() =
        std::move(*message.mutable_plan());
    first_pass_.reset();
    tries_ = 0;
    regroup_ = true;
  } else if (message.has_relayed() && phase_ == Phase::kPlanning) {
    Relay(from, std::move(*message.mutable_relayed()), effects);
  } else if (message.has_first_pass()) {
    first_pass_ = message.first_pass();
    if (first_pass_->tasks_done() > furthest_task_) tries_ = 0;
    furthest_task_ = std::max(furthest_task_, first_pass_->tasks_done());
  } else if (message.has_checkpoint()) {
    const absl::Status received =
        checkpointer_.Receive(message.checkpoint(), effects);
    if (!received.ok()) {
      Setback(absl::StrCat(received.message(), " from worker ", from.name),
              effects);
    }
  } else if (phase_ != Phase::kTraining) {
    return;
  } else if (message.has_part()) {
    TakePart(std::move(*message.mutable_part()), effects);
  } else if (message.has_pace()) {
    TakePace(from, message.pace());
  } else if (message.has_unreachable()) {
    route_.NoteUnreachable(from.id, message.unreachable());
  } else if (message.has_report()) {
    TakeReport(from, message.report(), effects);
  } else if (message.has_progress()) {
    progress_ = message.progress();
    first_pass_.reset();
    NoteProgress(progress_->steps() + progress_->epochs());
  }
}

void Execution::Relay(const Worker& from, v1::Relayed message,
                      Effects& effects) const {
  // Places are void once a member has come or gone.
  if (regroup_ || message.place() < 1 ||
      message.place() >= std::ssize(members_))
    return;
  const Member& to =
      members_[&from == members_[0].worker ? message.place() : 0];
  v1::CoordinatorMessage relayed;
  *relayed.mutable_relayed() = std::move(message);
  Send({&to, 1}, std::move(relayed), effects);
}

void Execution::TakePart(v1::SumChunk part, Effects& effects) {
  auto sum = route_.Add(std::move(part));
  if (!sum.ok()) {
    Setback(absl::StrCat("a worker ", sum.status().message()), effects);
  } else if (*sum) {
    v1::CoordinatorMessage reply;
    *reply.mutable_sum() = **std::move(sum);
    reply.mutable_sum()->set_save(checkpointer_.TakeDue());
    Send(members_, std::move(reply), effects);
  }
}

void Execution::TakePace(const Worker& from, const v1::Pace& pace) {
  if (regroup_ || !placement_.Observe(from.id, pace, context_.uptime)) return;
  const int64_t steps_left =
      run_.job.epochs() * StepsPerEpoch(run_.job, run_.plan->train_rows()) -
      (progress_ ? progress_->steps() : last_known_.steps());
  regroup_ =
      placement_.Review(Offer(members_.size()), steps_left, context_.uptime);
}

void Execution::TakeReport(const Worker& from, const v1::Report& report,
                           Effects& effects) {
  const v1::Outcome& outcome = report.state().outcome();
  const auto position = reports_.try_emplace(Position(outcome)).first;
  position->second[from.id] = report;
  if (position->second.size() < members_.size()) return;

  std::map<WorkerId, std::string> digests;
  for (const auto& [worker, each] : position->second)
    digests[worker] = each.state().digest();
  // The leader's timings are the ones that its checkpoints keep.
  const v1::Report leaders =
      std::move(position->second[members_[0].worker->id]);
  reports_.erase(reports_.begin(), std::next(position));
  if (CatchDivergence(digests, outcome, effects)) return;

  // A gap means a lost report, which halting makes up for.
  const int64_t first_epoch = outcome.epochs() - leaders.epochs_size() + 1;
  if (first_epoch > std::ssize(run_.history) + 1) {
    regroup_ = true;
    return;
  }
  RecordEpochs(leaders, effects);
  if (leaders.saving()) checkpointer_.Confirm(leaders.state(), effects);
  if (IsFinal(outcome, run_.job)) regroup_ = true;
}

void Execution::TakeFailure(const Worker& from, const v1::Failure& failure,
                            Effects& effects) {
  // A machine's own fault counts only once a trial is ruled out as its cause.
  // NOLINTNEXTLINE(bugprone-branch-clone)
  if (failure.has_most_lanes() && TakeLimit(from, failure)) {
    context_.Log(run_.id, failure.reason(), effects);
  } else if (failure.passing() ||
             (!failure.bad_input() && placement_.AbandonTrial())) {
    Setback(absl::StrCat("worker ", from.name, ": ", failure.reason()),
            effects);
  } else if (failure.machine() && TakeLimit(from, failure)) {
    context_.Log(run_.id, failure.reason(), effects);
  } else if (run_.active()) {
    context_.Log(run_.id, failure.reason(), effects);
    effects.records.back().mutable_incident()->set_fatal(true);
    Stop(v1::RUN_STATE_FAILED, failure.reason(), failure.bad_input(), effects);
  }
}

bool Execution::TakeLimit(const Worker& from, const v1::Failure& failure) {
  capacities_.Limit(from.id, failure.most_lanes(), failure.reason());
  placement_.Limit(capacities_.limits());
  placement_.AbandonTrial();
  regroup_ = true;
  // A run that has trained here has lost workers, which may come back.
  return demand().most > 0 ||
         (!failure.bad_input() && !failure.machine() && furthest_ > 0);
}

bool Execution::CatchDivergence(const std::map<WorkerId, std::string>& digests,
                                const v1::Outcome& at, Effects& effects) {
  const std::optional<Disagreement> disagreement = CompareReplicas(digests);
  if (!disagreement) return false;
  std::vector<std::string> names;
  for (const Member& member : members_) {
    if (std::ranges::count(disagreement->suspects, member.worker->id) == 0)
      continue;
    names.push_back(member.worker->name);
    member.worker->diverged |= disagreement->has_majority;
  }
  // Its gradients went into every replica, so the majority is no better off.
  effects.Record(run_.id).set_rewound(context_.NewId());
  Setback(
      absl::StrFormat("%s %s diverged from %s by step %d; going back to the "
                      "last checkpoint",
                      names.size() == 1 ? "worker" : "workers",
                      absl::StrJoin(names, " and "),
                      disagreement->has_majority ? "the others" : "each other",
                      at.steps()),
      effects);
  return true;
}

bool Execution::RecordEpochs(const v1::Report& report, Effects& effects) {
  int64_t next = std::ssize(run_.history) + 1;
  for (const v1::EpochReport& epoch : report.epochs()) {
    if (epoch.epoch() != next) continue;
    *effects.Record(run_.id).mutable_epoch() = epoch;
    ++next;
  }
  return next > std::ssize(run_.history) + 1;
}

void Execution::NoteProgress(int64_t position) {
  if (position <= furthest_) return;
  furthest_ = position;
  tries_ = 0;
}

void Execution::Setback(const std::string& what, Effects& effects) {
  context_.Log(run_.id, what, effects);
  // Workers that go down together cost one try between them.
  const bool counts =
      !std::exchange(regroup_, true) && phase_ != Phase::kHalting;
  if (!counts || ++tries_ < context_.options.max_tries || !run_.active())
    return;
  Stop(v1::RUN_STATE_FAILED,
       absl::StrFormat(
           "gave up after %d tries without progress. In the last, %s. See the "
           "workers' logs and, if they died, check their memory; then resume "
           "the run",
           tries_, what),
       false, effects);
}

void Execution::Stop(v1::RunState state, const std::string& reason,
                     bool bad_input, Effects& effects) {
  effects.Stop(run_.id, state, reason);
  v1::Stopped& stopped = *effects.records.back().mutable_stopped();
  stopped.set_bad_input(bad_input);
  *stopped.mutable_workers() = last_dealt_;
  if (!last_dealt_.empty()) DescribePlacement(*stopped.mutable_placement());
}

void Execution::FileWritten(const absl::Status& status, Effects& effects) {
  NoteActivity();
  checkpointer_.Written(status.ok(), effects);
  if (!status.ok()) {
    Hold(status);
    context_.Log(run_.id, std::string(status.message()), effects);
    if (run_.active()) Stop(v1::RUN_STATE_PAUSED, hold_, false, effects);
    return;
  }
  tries_ = 0;
  if (phase_ == Phase::kSaving) phase_ = Phase::kHalting;
  if (phase_ != Phase::kTraining || members_.empty()) return;
  v1::CoordinatorMessage saved;
  saved.mutable_saved();
  Send({&members_[0], 1}, std::move(saved), effects);
}

void Execution::FileRead(absl::StatusOr<std::string> bytes, Effects& effects) {
  NoteActivity();
  const std::string file = std::exchange(reading_, "");
  const v1::Checkpoint* const wanted = run_.LatestFile();
  if (!wanted || wanted->file() != file) return;
  if (bytes.ok())
    bytes = WholeCheckpoint(*wanted, *std::move(bytes), run_.history);
  if (bytes.ok()) {
    read_name_ = file;
    read_bytes_ = *std::move(bytes);
  } else if (absl::IsDataLoss(bytes.status()) ||
             absl::IsNotFound(bytes.status())) {
    effects = DiscardDamaged(run_, file, context_);
  } else if (run_.active()) {
    Stop(v1::RUN_STATE_PAUSED,
         absl::StrCat(bytes.status().message(),
                      "; repair that, then resume the run"),
         false, effects);
  }
}

void Execution::Hold(const absl::Status& write_error) {
  if (hold_.empty()) {
    hold_ = absl::StrCat(write_error.message(),
                         "; make room or repair the disk, then resume the run");
  }
  regroup_ = true;
}

void Execution::Resume() {
  if (run_.incidents.empty() ||
      !hold_.starts_with(run_.incidents.back().text()))
    unlogged_ = hold_;
  hold_.clear();
  tries_ = 0;
  capacities_ = {};
  placement_.Limit({});
  regroup_ = true;
}

void Execution::Describe(int workers, v1::Run& view) const {
  if (!members_.empty() && progress_) {
    view.set_steps(progress_->steps());
    view.set_epochs(progress_->epochs());
    view.set_loss(progress_->loss());
    view.set_rows_per_second(progress_->rows_per_second());
  } else if (!members_.empty() && last_known_.has_steps()) {
    view.set_steps(last_known_.steps());
    view.set_epochs(last_known_.epochs());
  }
  if (run_.Is(v1::RUN_STATE_SUCCEEDED)) return;
  if (!at_rest()) {
    view.set_state(run_.plan ? v1::RUN_STATE_RUNNING : v1::RUN_STATE_PLANNING);
    if ((!run_.active() || !hold_.empty()) && run_.plan) {
      view.set_reason(run_.Is(v1::RUN_STATE_FAILED)
                          ? "stopping after an error"
                          : "saving its state before it stops");
    }
    if (phase_ == Phase::kTraining) {
      *view.mutable_workers() = last_dealt_;
      DescribePlacement(*view.mutable_placement());
    }
    if (first_pass_) *view.mutable_first_pass() = *first_pass_;
  } else if (run_.active() && !hold_.empty()) {
    view.set_state(v1::RUN_STATE_PAUSED);
    view.set_reason(hold_);
  } else if (run_.active()) {
    const int fewest = demand().fewest;
    view.set_state(run_.plan ? v1::RUN_STATE_WAITING : v1::RUN_STATE_QUEUED);
    view.set_reason(workers < fewest
                        ? absl::StrFormat("needs %s, and the cluster has %d",
                                          Counted(fewest, "worker"), workers)
                        : absl::StrFormat("needs %s, and other runs have them",
                                          Counted(fewest, "worker")));
    if (demand().most == 0) {
      view.set_reason("needs more workers that can hold it; " +
                      capacities_.reason());
    }
    const auto unfit = std::ranges::find_if(workers_, [](const auto& entry) {
      return !entry.second.fault.empty();
    });
    if (unfit != workers_.end() && workers < fewest) {
      absl::StrAppend(view.mutable_reason(), "; worker ", unfit->second.name,
                      " is set aside: ", unfit->second.fault);
    }
  }
}

void Execution::DescribePlacement(v1::Placement& view) const {
  view.Clear();
  placement_.Describe(pinned(), view);
  route_.Describe(view);
  for (const Worker* spare : spares_) view.add_spare_workers(spare->name);
}

void Execution::Send(absl::Span<const Member> members,
                     v1::CoordinatorMessage message, Effects& effects) const {
  message.set_generation(generation_);
  const auto shared =
      std::make_shared<const v1::CoordinatorMessage>(std::move(message));
  for (const Member& member : members)
    effects.messages.push_back({member.worker->id, shared});
}

}  // namespace lockstep::coordinator
