#include "worker/core/core.h"

#include <utility>

#include "absl/functional/overload.h"
#include "absl/status/status_macros.h"
#include "common/train/memory_estimate.h"
#include "glog/logging.h"
#include "worker/core/checkpoint_sender.h"

namespace lockstep::worker {
namespace {

// Generations count up within one coordinator process, which their upper half
// names. Those of another process are always taken to be newer.
bool Supersedes(uint64_t generation, uint64_t current) {
  return generation > current || generation >> 32 != current >> 32;
}

// No message changes the phase during work, so its result finds the phase that
// asked.
template <typename Expected>
Expected& MustBe(Phase& phase) {
  CHECK(std::holds_alternative<Expected>(phase)) << "in " << phase.index();
  return std::get<Expected>(phase);
}

// Null unless the phase may still lead to training.
Backlog* BacklogOf(Phase& phase) {
  return std::visit(
      [](auto& each) -> Backlog* {
        if constexpr (requires { each.backlog; }) return &each.backlog;
        return nullptr;
      },
      phase);
}

}  // namespace

Core::Core(CoreOptions options) : options_(std::move(options)) {
  CHECK_GT(options_.max_scan_tasks, 0);
  CHECK_GT(options_.files.piece_bytes, 0);
}

const Trainer* Core::trainer() const {
  const auto* loop = std::get_if<phase::Training>(&phase_);
  return loop ? &loop->trainer() : nullptr;
}

Effects Core::Handle(const v1::CoordinatorMessage& message, absl::Time now) {
  CHECK(!working_ || (trainer() && CanInterrupt(message)));
  Effects effects;
  if (message.has_halt() && Supersedes(message.generation(), generation_)) {
    Halt(message.generation(), message.halt(), effects);
  } else if (message.generation() == generation_) {
    FailOn(Obey(message, now, effects), effects);
  }
  return Stamped(std::move(effects));
}

Effects Core::Handle(v1::PeerMessage message, absl::Time now) {
  CHECK(!working_ || trainer());
  Effects effects;
  if (message.generation() != generation_) return effects;
  FailOn(TakePeerMessage(std::move(message), now, effects), effects);
  return Stamped(std::move(effects));
}

absl::Status Core::TakePeerMessage(v1::PeerMessage message, absl::Time now,
                                   Effects& effects) {
  if (auto* loop = std::get_if<phase::Training>(&phase_))
    return loop->OnPeerMessage(std::move(message), now, effects);
  Backlog* const backlog = BacklogOf(phase_);
  if (!backlog) return absl::OkStatus();
  if (message.has_file() && !std::holds_alternative<phase::Halted>(phase_))
    return TakePiece(message.file(), effects);
  if (!message.has_taken()) {
    backlog->peer_messages.push_back(std::move(message));
  } else if (auto* sharing = std::get_if<phase::Sharing>(&phase_)) {
    sharing->outgoing.OnTaken(message.taken(), effects);
    if (sharing->outgoing.all_sent()) LoadRowsNext();
  }
  return absl::OkStatus();
}

absl::Status Core::TakeBacklog(const std::vector<v1::PeerMessage>& messages,
                               absl::Time now, Effects& effects) {
  for (const v1::PeerMessage& message : messages)
    ABSL_RETURN_IF_ERROR(TakePeerMessage(message, now, effects));
  return absl::OkStatus();
}

Effects Core::Disconnect() {
  CHECK(!working_);
  Effects effects = {.hang_up_on_peers = true};
  Stop(effects);
  return effects;
}

void Core::Halt(uint64_t generation, const v1::Halt& halt, Effects& effects) {
  Stop(effects);
  effects.hang_up_on_peers = true;
  generation_ = generation;
  phase_.emplace<phase::Halted>(Backlog{halt.known_epochs()});
  v1::Halted& halted = *effects.AddMessage().mutable_halted();
  if (!run_.has_trained()) return;
  halted.set_lineage(lineage());
  *halted.mutable_report() = ReportOf(run_.state().view(), halt.known_epochs());
}

// Each message means something in only one or two phases. In the others it is
// late or repeated, and is dropped.
absl::Status Core::Obey(const v1::CoordinatorMessage& message, absl::Time now,
                        Effects& effects) {
  auto* const halted = std::get_if<phase::Halted>(&phase_);
  auto* const loop = std::get_if<phase::Training>(&phase_);
  switch (message.kind_case()) {
    case v1::CoordinatorMessage::kForget:
      if (halted) Forget(effects);
      break;
    case v1::CoordinatorMessage::kPlan:
      if (halted) JoinFirstPass(message.plan(), effects);
      break;
    case v1::CoordinatorMessage::kRelayed:
      if (auto* helping = std::get_if<phase::HelpingFirstPass>(&phase_)) {
        helping->helper.OnAnswer(message.relayed());
      } else if (std::holds_alternative<phase::LeadingFirstPass>(phase_)) {
        FailFirstPassOn(
            run_.first_pass_leader().OnRequest(message.relayed(), effects),
            effects);
      }
      break;
    case v1::CoordinatorMessage::kTrain:
      if (!halted) break;
      return TakeLanes(message.train(), std::move(halted->backlog), now,
                       effects);
    case v1::CoordinatorMessage::kFile:
      return TakePiece(message.file(), effects);
    case v1::CoordinatorMessage::kTaken:
      if (loop) loop->OnTaken(message.taken(), now, effects);
      if (std::holds_alternative<phase::LeadingFirstPass>(phase_))
        run_.first_pass_leader().OnTaken(message.taken(), effects);
      if (halted && halted->saving)
        halted->saving->OnTaken(message.taken(), effects);
      break;
    case v1::CoordinatorMessage::kSum:
      if (loop) return loop->OnTotal(message.sum(), now);
      break;
    case v1::CoordinatorMessage::kSave:
      if (halted && !halted->saving && run_.has_trained()) {
        const StateView state = run_.state().view();
        ABSL_ASSIGN_OR_RETURN(
            halted->saving,
            OutgoingState::ToCoordinator(run_.order(), state, Summarize(state),
                                         /*with_history=*/true, options_.files,
                                         effects));
      }
      if (loop) loop->OnSaveRequested();
      break;
    case v1::CoordinatorMessage::kSaved:
      if (loop) return loop->OnSaved(now, effects);
      break;
    case v1::CoordinatorMessage::kHalt:  // A repeat of this generation's.
    case v1::CoordinatorMessage::KIND_NOT_SET:
      break;
  }
  return absl::OkStatus();
}

void Core::JoinFirstPass(const v1::PlanOrder& order, Effects& effects) {
  run_.Accept(order, options_.max_scan_tasks, options_.files, effects);
  if (const int rank = order.rank(); rank > 0) {
    phase_.emplace<phase::HelpingFirstPass>(
        FirstPassHelper(rank, options_.max_scan_tasks, effects));
  } else {
    phase_.emplace<phase::LeadingFirstPass>();
    run_.first_pass_leader().Start(order.workers(), effects);
  }
}

absl::Status Core::TakeLanes(const v1::TrainOrder& order, Backlog backlog,
                             absl::Time now, Effects& effects) {
  ABSL_RETURN_IF_ERROR(run_.Accept(order, effects));
  ABSL_ASSIGN_OR_RETURN(const bool fits, CheckMemory(effects));
  if (!fits) return absl::OkStatus();
  const std::vector<v1::PeerMessage> early =
      std::exchange(backlog.peer_messages, {});
  switch (order.start()) {
    case v1::TrainOrder::START_SEED:
    case v1::TrainOrder::START_OWN_STATE:
      phase_.emplace<phase::LoadingRows>(backlog);
      break;
    case v1::TrainOrder::START_CHECKPOINT:
    case v1::TrainOrder::START_MODEL:
    case v1::TrainOrder::START_PEER:
      phase_.emplace<phase::Receiving>(
          backlog,
          IncomingState(run_.order(), run_.encoding(), options_.memory_bytes));
      break;
    default:
      return absl::UnimplementedError("got an unknown way to start a run");
  }
  if (!order.newcomers().empty() && run_.has_trained()) {
    ABSL_ASSIGN_OR_RETURN(
        OutgoingState outgoing,
        OutgoingState::ToNewcomers(run_.order(), run_.state().view(),
                                   options_.files, effects));
    if (!outgoing.all_sent())
      phase_.emplace<phase::Sharing>(backlog, std::move(outgoing));
  }
  return TakeBacklog(early, now, effects);
}

absl::Status Core::TakePiece(const v1::FilePiece& piece, Effects& effects) {
  auto* const receiving = std::get_if<phase::Receiving>(&phase_);
  if (!receiving) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(std::optional<TrainingState> state,
                        receiving->incoming.Add(piece, effects));
  if (!state) return absl::OkStatus();
  run_.state() = *std::move(state);
  LoadRowsNext();
  return absl::OkStatus();
}

void Core::LoadRowsNext() {
  Backlog backlog = std::move(*BacklogOf(phase_));
  phase_.emplace<phase::LoadingRows>(std::move(backlog));
}

absl::StatusOr<bool> Core::CheckMemory(Effects& effects) {
  const v1::TrainOrder& order = run_.order();
  ABSL_ASSIGN_OR_RETURN(const MemoryEstimate memory,
                        MemoryEstimate::Of(order.job(), order.plan()));
  const int most_lanes =
      memory.MostLanes(options_.memory_bytes, options_.memory_shares);
  if (order.lane_count() <= most_lanes) return true;
  ReportLaneLimit(
      memory.TooLargeError(order.lane_count(), options_.memory_bytes,
                           options_.memory_shares),
      most_lanes, options_.name, effects);
  Stop(effects);
  return false;
}

bool Core::HasWork() const {
  return std::visit(
      absl::Overload{
          [](const phase::Idle&) { return false; },
          [](const phase::Halted&) { return false; },
          [&](const phase::LeadingFirstPass&) {
            return run_.first_pass_leader().HasWork();
          },
          [](const phase::HelpingFirstPass& helping) {
            return helping.helper.HasWork();
          },
          [](const phase::Receiving&) { return false; },
          [](const phase::Sharing&) { return false; },
          [](const phase::LoadingRows&) { return true; },
          [](const phase::CreatingTrainer&) { return true; },
          [](const phase::Training& loop) { return loop.HasWork(); }},
      phase_);
}

Work Core::TakeWork(absl::Time now) {
  CHECK(!working_ && HasWork());
  working_ = true;
  if (std::holds_alternative<phase::LeadingFirstPass>(phase_))
    return run_.first_pass_leader().TakeWork();
  if (const auto* helping = std::get_if<phase::HelpingFirstPass>(&phase_))
    return helping->helper.TakeWork();
  if (std::holds_alternative<phase::LoadingRows>(phase_))
    return LoadRows{run_.order(), run_.encoding(), IsLeader(run_.order())};
  if (std::holds_alternative<phase::CreatingTrainer>(phase_)) {
    return CreateTrainer{run_.order(), run_.state(),
                         options_.memory_bytes / options_.memory_shares};
  }
  return MustBe<phase::Training>(phase_).TakeWork(now);
}

Effects Core::Handle(TextEncoded event) {
  CHECK(working_ && std::holds_alternative<phase::LoadingRows>(phase_));
  Effects effects;
  v1::FirstPassProgress& shown = *effects.AddMessage().mutable_first_pass();
  shown.set_stage("encoding the text");
  shown.set_share(event.share);
  return Stamped(std::move(effects));
}

Effects Core::Handle(GradientsReady event) {
  CHECK(working_);
  Effects effects;
  StepLoop& loop = MustBe<phase::Training>(phase_);
  // A worker's share of a tiny chunk may be empty, and need no message.
  for (bool more = true; more && !effects.has_messages();) {
    const auto sent = loop.OnGradientsReady(event.first_weight, effects);
    FailOn(sent.status(), effects);
    more = sent.value_or(false);
  }
  return Stamped(std::move(effects));
}

Effects Core::FinishWork(WorkResult result, absl::Time now) {
  CHECK(working_);
  working_ = false;
  Effects effects;
  if (failure_during_work_.ok()) {
    std::visit([&](auto& each) { Finish(each, now, effects); }, result);
  } else {
    FailOn(std::exchange(failure_during_work_, {}), effects);
  }
  return Stamped(std::move(effects));
}

void Core::Finish(const PlannerStarted& result, absl::Time /*now*/,
                  Effects& effects) {
  MustBe<phase::LeadingFirstPass>(phase_);
  if (!result.planner.ok())
    return FailFirstPassOn(result.planner.status(), effects);
  FailFirstPassOn(
      run_.first_pass_leader().OnPlannerStarted(**result.planner, effects),
      effects);
}

void Core::Finish(FilesScanned& result, absl::Time /*now*/, Effects& effects) {
  if (!result.results.ok())
    return FailFirstPassOn(result.results.status(), effects);
  std::vector<v1::ScanResult> results = *std::move(result.results);
  auto* const helping = std::get_if<phase::HelpingFirstPass>(&phase_);
  const absl::Status taken =
      helping ? helping->helper.OnScanned(std::move(results), effects)
              : run_.first_pass_leader().OnScanned(std::move(results), effects);
  FailFirstPassOn(taken, effects);
}

void Core::Finish(const ResultsMerged& result, absl::Time /*now*/,
                  Effects& effects) {
  MustBe<phase::LeadingFirstPass>(phase_);
  if (!result.status.ok()) {
    // A planner that failed halfway through a merge cannot take that result
    // again. So even after a transient error, the next try starts over.
    FailOn(result.status, effects);
    return Forget(effects);
  }
  FailFirstPassOn(run_.first_pass_leader().OnMerged(effects), effects);
}

void Core::Finish(const RowsLoaded& result, absl::Time /*now*/,
                  Effects& effects) {
  if (!result.status.ok()) {
    return FailOn(NamingWorker(result.status, options_.name), effects);
  }
  Backlog backlog = std::move(MustBe<phase::LoadingRows>(phase_).backlog);
  phase_.emplace<phase::CreatingTrainer>(std::move(backlog));
}

void Core::Finish(TrainerCreated& result, absl::Time now, Effects& effects) {
  if (!result.trainer.ok()) {
    // The rows may be what left no memory for it.
    effects.drop_rows = true;
    return FailOn(result.trainer.status(), effects);
  }
  const Backlog backlog =
      std::move(MustBe<phase::CreatingTrainer>(phase_).backlog);
  phase_.emplace<phase::Training>(run_.order(), *std::move(result.trainer),
                                  backlog.known_epochs, options_.files, now);
  FailOn(TakeBacklog(backlog.peer_messages, now, effects), effects);
}

void Core::Finish(const BatchComputed& result, absl::Time now,
                  Effects& effects) {
  StepLoop& loop = MustBe<phase::Training>(phase_);
  const absl::Status& status = result.ends_round.status();
  if (status.ok()) {
    FailOn(loop.OnBatchComputed(result, now, effects), effects);
  } else if (absl::IsInvalidArgument(status) || absl::IsAborted(status)) {
    // Only the files are at fault, so the state is still worth saving.
    Stop(effects);
    effects.drop_rows = true;
    FailOn(NamingWorker(status, options_.name), effects);
  } else {
    FailOn(status, effects);
  }
}

void Core::Finish(const GradientsApplied& result, absl::Time now,
                  Effects& effects) {
  StepLoop& loop = MustBe<phase::Training>(phase_);
  FailOn(result.status.ok() ? loop.OnGradientsApplied(now, effects)
                            : result.status,
         effects);
}

void Core::Stop(Effects& effects) {
  auto* const loop = std::get_if<phase::Training>(&phase_);
  // Whoever redoes the work will meet the error again, and report it then.
  if (loop && !loop->Stop().ok()) return Forget(effects);
  phase_.emplace<phase::Idle>();
}

void Core::Forget(Effects& effects) {
  phase_.emplace<phase::Idle>();
  run_.Forget(effects);
}

void Core::FailOn(const absl::Status& status, Effects& effects) {
  if (status.ok()) return;
  if (working_) return failure_during_work_.Update(status);
  // They may borrow from the trainer.
  effects.to_peers.clear();
  ReportFailure(status, options_.name, effects);
  // A trainer's state is suspect after an error. A state that was only waiting
  // for its rows is still good.
  if (trainer()) return Forget(effects);
  Stop(effects);
}

void Core::FailFirstPassOn(const absl::Status& status, Effects& effects) {
  if (status.ok()) return;
  FailOn(status, effects);
  // After a transient error, the results so far are kept for the next try.
  if (!absl::IsAborted(status)) Forget(effects);
}

Effects Core::Stamped(Effects effects) const {
  for (v1::WorkerMessage& message : effects.to_coordinator)
    message.set_generation(generation_);
  for (Effects::PeerEnvelope& envelope : effects.to_peers)
    envelope.message.set_generation(generation_);
  return effects;
}

}  // namespace lockstep::worker
