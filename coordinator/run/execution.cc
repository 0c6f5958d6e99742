// How an Execution takes messages and files, and how it looks to clients.
#include "coordinator/run/execution.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/job/run_state.h"
#include "coordinator/run/orders.h"
#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

// Whether the message is of a kind that flows all through training.
bool IsTrafficKind(const v1::WorkerMessage& message) {
  switch (message.kind_case()) {
    case v1::WorkerMessage::kPart:
    case v1::WorkerMessage::kPace:
    case v1::WorkerMessage::kProgress:
    case v1::WorkerMessage::kReport:
    case v1::WorkerMessage::kCheckpoint:
    case v1::WorkerMessage::kFirstPass:
    case v1::WorkerMessage::kUnreachable:
      return true;
    case v1::WorkerMessage::kHello:
    case v1::WorkerMessage::kHeartbeat:
    case v1::WorkerMessage::kHalted:
    case v1::WorkerMessage::kPlan:
    case v1::WorkerMessage::kIds:
    case v1::WorkerMessage::kRelayed:
    case v1::WorkerMessage::kFailure:
    case v1::WorkerMessage::kTaken:
    case v1::WorkerMessage::KIND_NOT_SET:
      break;
  }
  return false;
}

}  // namespace

Execution::Execution(const StoredRun& run, const WorkerTable& workers,
                     Context& context)
    : run_(run),
      context_(context),
      membership_(run, workers),
      route_(context.options),
      plan_writer_(run.id, context),
      writer_(run, context),
      reader_(run, context),
      retries_(context.options.max_tries) {}

Demand Execution::demand() const {
  return run_.active() && !hold_.active() ? membership_.demand()
                                          : Demand{.most = 0};
}

void Execution::Handle(Worker& from, v1::WorkerMessage message,
                       Effects& effects) {
  CHECK_EQ(from.run, run_.id);
  if (message.generation() != generation_.id) return;
  NoteActivity();
  Halting* const halting = generation_.As<Halting>();
  const bool planning = generation_.Is<Planning>();
  if (IsTrafficKind(message)) {
    TakeTraffic(from, std::move(message), effects.messages);
    ClearBacklog(effects);
  } else if (message.has_failure()) {
    TakeFailure(from, message.failure(), effects);
  } else if (message.has_taken()) {
    reader_.OnTaken(from.id, message.taken().offset(), effects);
  } else if (message.has_halted() && halting) {
    halting->answers[from.id] = std::move(*message.mutable_halted());
  } else if (message.has_plan() && planning && !run_.plan) {
    plan_writer_.TakePlan(std::move(*message.mutable_plan()));
    AdvancePlan(effects);
  } else if (message.has_ids() && planning && !run_.plan) {
    const absl::Status taken = plan_writer_.TakePiece(from.id, message.ids());
    if (!taken.ok()) return Setback(std::string(taken.message()), effects);
    AdvancePlan(effects);
  } else if (message.has_relayed() && planning && !generation_.must_end) {
    // Only while it lasts, since ranks shift when a member comes or goes.
    Orders(generation_.id, effects.messages)
        .Relay(membership_.members(), from,
               std::move(*message.mutable_relayed()));
  }
}

void Execution::AdvancePlan(Effects& effects) {
  if (!plan_writer_.Advance(effects)) return;
  progress_.EndFirstPass();
  retries_.Refill();
  generation_.must_end = true;
}

void Execution::DropArrivals(Effects& effects) {
  plan_writer_.NewGeneration(effects);
  writer_.NewGeneration(effects);
}

bool Execution::IsTraffic(const v1::WorkerMessage& message) const {
  // Once the generation must end, its members may no longer be those that the
  // lanes were assigned to, and its sums are of no use anyway.
  return IsTrafficKind(message) && message.generation() == generation_.id &&
         generation_.Is<Training>() && !generation_.must_end &&
         generation_.backlog.setback.empty();
}

bool Execution::TakeTraffic(const Worker& from, v1::WorkerMessage message,
                            std::vector<Effects::Envelope>& replies) {
  CHECK_EQ(message.generation(), generation_.id);
  NoteActivity();
  Backlog& backlog = generation_.backlog;
  const bool was_clear = backlog.empty();
  Training* const training = generation_.As<Training>();
  if (message.has_first_pass()) {
    progress_.NoteFirstPass(message.first_pass());
    retries_.NoteFirstPassTasks(message.first_pass().tasks_done());
  } else if (message.has_checkpoint()) {
    if (const auto ready = writer_.Receive(from.id, message.checkpoint());
        ready.ok()) {
      backlog.checkpoint_is_ready |= *ready;
    } else {
      backlog.setback =
          absl::StrCat(ready.status().message(), " from worker ", from.name);
    }
  } else if (!training) {
    return false;
  } else if (message.has_part()) {
    auto sum =
        route_.Add(std::move(*message.mutable_part()), training->reducer);
    if (!sum.ok()) {
      backlog.setback = absl::StrCat("a worker ", sum.status().message());
    } else if (*sum) {
      Orders(generation_.id, replies)
          .Sum(membership_.members(), **std::move(sum));
    }
  } else if (message.has_report()) {
    if (std::optional<ReportSet> complete = training->reports.Add(
            from.id, message.report(), membership_.members())) {
      backlog.reports.push_back(*std::move(complete));
    }
  } else if (message.has_progress()) {
    progress_.NoteSteps(message.progress());
    retries_.NotePosition(message.progress().steps() +
                          message.progress().epochs());
  } else if (message.has_pace()) {
    if (!generation_.must_end &&
        placement_.Observe(from.id, message.pace(), context_.uptime)) {
      generation_.must_end = placement_.Review(
          {membership_.Ids(), run_.plan->lanes(), pinned()},
          run_.LastStep() - progress_.steps(), context_.uptime);
    }
  } else {
    CHECK(message.has_unreachable()) << "IsTrafficKind() lists another kind";
    if (route_.NoteUnreachable(from.id, message.unreachable()) &&
        !training->peer_lost_at) {
      training->peer_lost_at = context_.uptime;
    }
  }
  return was_clear && !backlog.empty();
}

void Execution::ClearBacklog(Effects& effects) {
  const Backlog backlog = std::exchange(generation_.backlog, {});
  // The replicas have agreed on this one already, so a rewind below can use it.
  if (backlog.checkpoint_is_ready) writer_.WriteIfReady(effects);
  int64_t recorded = std::ssize(run_.history);
  for (const ReportSet& set : backlog.reports) {
    if (const auto disagreement = CompareReplicas(set.digests))
      return Rewind(*disagreement, set.outcome.steps(), effects);
    const v1::Report& report = set.from_leader;
    if (set.outcome.epochs() - report.epochs_size() > recorded) {
      // An earlier report was lost. The answers to a halt make up for it.
      generation_.must_end = true;
      break;
    }
    for (const v1::EpochReport& epoch : EpochsAfter(recorded, report)) {
      *effects.Record(run_.id).mutable_epoch() = epoch;
      ++recorded;
    }
    if (report.saving()) writer_.Confirm(report.state(), effects);
    if (IsFinal(set.outcome, run_.job)) generation_.must_end = true;
  }
  if (!backlog.setback.empty()) Setback(backlog.setback, effects);
}

void Execution::FileWritten(const absl::Status& status, Effects& effects) {
  NoteActivity();
  const bool ends_checkpoint = !plan_writer_.writing() && !writer_.appending();
  if (plan_writer_.writing()) {
    plan_writer_.Written(generation_.id, effects);
    if (status.ok()) AdvancePlan(effects);
  } else if (ends_checkpoint) {
    writer_.Written(status.ok(), effects);
  } else if (const IncomingFile* file = writer_.Appended();
             file && status.ok()) {
    effects.SendTaken(file->sender(), generation_.id, file->taken());
    writer_.WriteIfReady(effects);
  }
  if (!status.ok()) {
    DropArrivals(effects);
    Hold(status);
    context_.RecordIncident(run_.id, std::string(status.message()), effects);
    if (run_.active()) Stop(v1::RUN_STATE_PAUSED, hold_.reason(), effects);
    return;
  }
  if (!ends_checkpoint) return;
  retries_.Refill();
  if (Saving* const saving = generation_.As<Saving>()) {
    // The answers must leave the variant before it is overwritten.
    Halting halting = std::move(saving->halting);
    generation_.phase = std::move(halting);
  } else if (generation_.Is<Training>() && !membership_.members().empty()) {
    Orders(generation_.id, effects.messages).Saved(membership_.members()[0]);
  }
}

void Execution::FileRead(absl::StatusOr<FileData> data, Effects& effects) {
  NoteActivity();
  const absl::Status read = reader_.Finish(std::move(data), effects);
  if (absl::IsAborted(read))
    return Setback(std::string(read.message()), effects);
  if (read.ok() || !run_.active()) return;
  Stop(v1::RUN_STATE_PAUSED,
       absl::StrCat(read.message(), "; repair that, then resume the run"),
       effects);
}

void Execution::Describe(v1::Run& view) const {
  if (!membership_.members().empty()) progress_.DescribeSteps(view);
  if (run_.Is(v1::RUN_STATE_SUCCEEDED)) return;
  if (!at_rest()) {
    // A run that is stopping counts as running until its state is safe.
    view.set_state(run_.plan ? v1::RUN_STATE_RUNNING : v1::RUN_STATE_PLANNING);
    if ((!run_.active() || hold_.active()) && run_.plan) {
      view.set_reason(run_.Is(v1::RUN_STATE_FAILED)
                          ? "stopping after an error"
                          : "saving its state before it stops");
    }
    if (waits_for_disk() && context_.uptime - generation_.last_activity >
                                context_.options.stall_limit)
      view.set_reason("waiting for the coordinator's disk");
    if (generation_.Is<Training>()) {
      *view.mutable_workers() = membership_.last_assignment();
      DescribePlacement(*view.mutable_placement());
    }
    progress_.DescribeFirstPass(view);
  } else if (run_.active() && hold_.active()) {
    view.set_state(v1::RUN_STATE_PAUSED);
    view.set_reason(hold_.reason());
  } else if (run_.active()) {
    view.set_state(run_.plan ? v1::RUN_STATE_WAITING : v1::RUN_STATE_QUEUED);
    view.set_reason(membership_.WhyWaiting());
  }
}

void Execution::DescribePlacement(v1::Placement& view) const {
  view.Clear();
  placement_.Describe(pinned(), view);
  route_.Describe(view);
  for (const Worker* spare : membership_.spares())
    view.add_spare_workers(spare->name);
}

}  // namespace lockstep::coordinator
