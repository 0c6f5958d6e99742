// What an Execution does when a worker is lost or fails, when replicas disagree
// and when the disk is full: which incident it records, and whether the run
// tries again. The lanes are reassigned afterwards, by next_generation.cc.
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/messages.h"
#include "coordinator/run/execution.h"

namespace lockstep::coordinator {
namespace {

// For example "worker w2 died or was cut off, holding 4 lanes".
std::string WorkerIncident(const Worker& worker, const std::string& what,
                           const Membership& membership,
                           const Generation& generation) {
  std::string text = absl::StrCat("worker ", worker.name, " ", what);
  if (const int lanes = membership.LanesOf(worker); lanes > 0)
    absl::StrAppend(&text, ", holding ", Counted(lanes, "lane"));
  if (generation.Is<Planning>()) text += ", in the first pass";
  return text;
}

}  // namespace

void Execution::NoteLeaving(const Worker& worker, Effects& effects) const {
  context_.RecordIncident(
      run_.id,
      WorkerIncident(worker, "was told to stop", membership_, generation_),
      effects);
}

void Execution::Lose(Worker& worker, const std::string& what,
                     Effects& effects) {
  const std::string incident =
      WorkerIncident(worker, what, membership_, generation_);
  if (const bool was_member = membership_.Remove(worker); !was_member) {
    context_.RecordIncident(run_.id, incident, effects);
  } else if (!worker.fault.empty()) {
    // This spends no try, since an unfit worker is not tried again.
    context_.RecordIncident(
        run_.id, absl::StrCat("worker ", worker.name, " ", what), effects);
    generation_.must_end = true;
  } else {
    Setback(incident, effects);
  }
}

void Execution::TakeFailure(const Worker& from, const v1::Failure& failure,
                            Effects& effects) {
  // Limits the worker's lanes, and returns whether the run can still go on.
  const auto can_do_without = [&] {
    Capacities& capacities = membership_.capacities();
    capacities.Limit(from.id, failure.most_lanes(), failure.reason());
    placement_.Limit(capacities.limits());
    placement_.AbandonTrial();
    generation_.must_end = true;
    // A run that has trained here before has lost workers, which may return.
    return demand().most > 0 || (!failure.bad_input() && !failure.machine() &&
                                 retries_.has_trained());
  };
  if (failure.has_most_lanes() && can_do_without()) {
    context_.RecordIncident(run_.id, failure.reason(), effects);
    return;
  }
  // A trial of more lanes may have used up the worker's memory, so that is
  // ruled out before its machine is blamed.
  if (failure.transient() ||
      (!failure.bad_input() && placement_.AbandonTrial())) {
    return Setback(absl::StrCat("worker ", from.name, ": ", failure.reason()),
                   effects);
  }
  if (failure.machine() && can_do_without()) {
    context_.RecordIncident(run_.id, failure.reason(), effects);
  } else if (run_.active()) {
    context_.RecordIncident(run_.id, failure.reason(), effects).set_fatal(true);
    Stop(v1::RUN_STATE_FAILED, failure.reason(), effects)
        .set_bad_input(failure.bad_input());
  }
}

void Execution::Rewind(const Disagreement& disagreement, int64_t steps,
                       Effects& effects) {
  // The faulty replica's gradients went into all the others, so even a
  // majority's state is suspect. A new lineage disowns them all.
  effects.Record(run_.id).set_rewound(context_.NewId());
  Setback(BlameSuspects(disagreement, steps, membership_.members()), effects);
}

void Execution::Setback(const std::string& what, Effects& effects) {
  context_.RecordIncident(run_.id, what, effects);
  // Workers that go down together cost one try between them.
  const bool counts =
      !std::exchange(generation_.must_end, true) && !generation_.Is<Halting>();
  if (!counts || retries_.Spend() || !run_.active()) return;
  Stop(v1::RUN_STATE_FAILED,
       absl::StrFormat(
           "gave up after %d tries without progress. In the last, %s. See the "
           "workers' logs and, if they died, check their memory; then resume "
           "the run",
           retries_.tries(), what),
       effects);
}

v1::Stopped& Execution::Stop(v1::RunState state, const std::string& reason,
                             Effects& effects) {
  v1::Stopped& stopped = effects.Stop(run_.id, state, reason);
  stopped.set_bad_input(false);
  *stopped.mutable_workers() = membership_.last_assignment();
  if (!stopped.workers().empty())
    DescribePlacement(*stopped.mutable_placement());
  return stopped;
}

void Execution::Hold(const absl::Status& write_error) {
  hold_.Begin(write_error);
  generation_.must_end = true;
}

void Execution::Resume() {
  hold_.End(run_);
  // The user may have fixed whatever held the run back.
  retries_.Refill();
  membership_.capacities() = {};
  placement_.Limit({});
  generation_.must_end = true;
}

}  // namespace lockstep::coordinator
