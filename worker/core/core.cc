#include "worker/core/core.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/data/paths/data_roots.h"
#include "common/plan/inheritance.h"
#include "common/train/memory_need.h"
#include "google/protobuf/util/message_differencer.h"

namespace lockstep::worker {
namespace {

constexpr absl::Duration kProgressInterval = absl::Milliseconds(100);

// Generations count up within one coordinator process, which their upper half
// names.
bool Supersedes(uint64_t generation, uint64_t current) {
  return generation > current || generation >> 32 != current >> 32;
}

bool SavesEpoch(const v1::CheckpointOptions& options, int64_t epoch) {
  return options.has_keep_best() ||
         (options.has_every_epochs() && epoch % options.every_epochs() == 0);
}

// A history grows with every epoch, so one in each of many checkpoints would
// cost the square of the epochs. Once it outweighs the rest of the file, those
// leave it to the coordinator's journal.
bool SendsHistory(const v1::CheckpointOptions& options,
                  const StateView& state) {
  constexpr int64_t kEpochsAlwaysSent = 20;
  constexpr int64_t kWeightsLikeAnEpoch = 500;
  const bool by_count = options.has_keep_best() || options.has_every_epochs() ||
                        options.has_every_steps();
  return !by_count || state.progress.history_size() <=
                          kEpochsAlwaysSent +
                              std::ssize(state.weights) / kWeightsLikeAnEpoch;
}

// A cache folder that is full or unusable, or a device that has failed.
bool IsMachineFailure(const absl::Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsInternal(status);
}

}  // namespace

Core::Core(std::string name, Host& host, Outlet& outlet,
           int64_t file_chunk_bytes)
    : name_(std::move(name)),
      host_(host),
      outlet_(outlet),
      file_chunk_bytes_(file_chunk_bytes),
      hooks_{
          .gradients_ready = [this](int64_t first) { exchange_->Offer(first); },
          .reading =
              [this](bool begins) {
                const absl::Time before =
                    std::exchange(reading_since_, host_.Now());
                if (!begins) pace_.AddReading(reading_since_ - before);
              }} {}

Replies Core::Handle(const v1::CoordinatorMessage& message) {
  Replies replies;
  if (message.has_halt() && Supersedes(message.generation(), generation_)) {
    Halt();
    generation_ = message.generation();
    phase_ = Phase::kHalted;
    reported_epochs_ = message.halt().known_epochs();
    ReportHalted(replies);
  } else if (message.generation() == generation_) {
    if (const absl::Status obeyed = Obey(message, replies); !obeyed.ok())
      Fail(obeyed, replies);
  }
  return replies;
}

Replies Core::Handle(const v1::PeerMessage& message) {
  Replies replies;
  if (message.generation() != generation_) return replies;
  if (!exchange_) {
    if (phase_ != Phase::kIdle) early_.push_back(message);
  } else if (const absl::Status taken = Exchange(message); !taken.ok()) {
    Fail(taken, replies);
  }
  return replies;
}

absl::Status Core::Exchange(const v1::PeerMessage& message) {
  return AbsorbIfWhole(message.has_part() ? exchange_->TakePart(message.part())
                                          : exchange_->TakeSum(message.sum()));
}

absl::Status Core::AbsorbIfWhole(const absl::Status& exchanged) {
  if (exchanged.ok() && exchange_->EndRound()) phase_ = Phase::kAbsorbing;
  return exchanged;
}

absl::Status Core::Obey(const v1::CoordinatorMessage& message,
                        Replies& replies) {
  if (phase_ == Phase::kHalted) {
    if (message.has_train()) return Accept(message.train());
    if (message.has_save() && state_.progress.steps() > 0) {
      return SendCheckpoint(state_.view(), Summarize(state_.view()),
                            /*with_history=*/true, replies);
    }
    if (message.has_forget()) Forget();
    if (message.has_plan()) JoinFirstPass(message.plan(), replies);
  } else if (message.has_relayed() && phase_ == Phase::kPlanning) {
    first_pass_->Take(message.relayed());
  } else if (message.has_file() && phase_ == Phase::kReceiving) {
    return TakeFile(message.file());
  } else if (message.has_sum() && phase_ == Phase::kAwaitingSum) {
    save_due_ |= message.sum().save();
    return AbsorbIfWhole(exchange_->TakeSum(message.sum()));
  } else if (message.has_save() && trainer_ && trainer_->holds_all_lanes()) {
    save_due_ = true;
  } else if (message.has_saved()) {
    save_under_way_ = false;
    if (phase_ == Phase::kAwaitingDisk) return ReportState(replies);
  }
  return absl::OkStatus();
}

void Core::Halt() {
  exchange_.reset();
  if (trainer_) {
    // A lone worker has updated its weights before it absorbs the round.
    absl::Status sound = phase_ == Phase::kAbsorbing
                             ? trainer_->Absorb(absl::ZeroDuration())
                             : absl::OkStatus();
    const absl::StatusOr<StateView> view =
        sound.ok() ? trainer_->State() : absl::StatusOr<StateView>(sound);
    if (view.ok()) {
      const auto copy = [](absl::Span<const float> values) {
        return std::vector(values.begin(), values.end());
      };
      state_ = {view->progress, copy(view->weights), copy(view->slots),
                copy(view->kept_weights)};
      rows_ = trainer_->TakeRows();
      trainer_.reset();
    } else {
      // Redoing the work will meet the error again, and report it then.
      Forget();
    }
  }
  phase_ = Phase::kIdle;
  start_file_ = {};
  early_.clear();
  pace_ = {};
  save_due_ = save_under_way_ = false;
  round_start_ = next_progress_ = absl::InfinitePast();
}

void Core::ReportHalted(Replies& replies) {
  v1::Halted& halted = *Reply(replies).mutable_halted();
  if (state_.progress.steps() == 0) return;
  halted.set_lineage(lineage());
  // The epochs count as reported only if this state is the one that goes on.
  const int64_t known = reported_epochs_;
  Describe(state_.view(), *halted.mutable_report());
  reported_epochs_ = known;
}

absl::Status Core::Accept(const v1::TrainOrder& order) {
  if (order.lineage() != lineage()) Forget();
  // New paths must be checked now, not at some later failure.
  if (!google::protobuf::util::MessageDifferencer::Equals(order.job().data(),
                                                          order_.job().data()))
    rows_.reset();
  first_pass_.reset();
  order_ = order;
  if (order.start() != v1::TrainOrder::START_OWN_STATE) {
    state_ = {};
  } else if (state_.progress.steps() == 0) {
    return absl::AbortedError(
        "no longer has the state that it was to go on from");
  }
  const bool from_file = order.start() == v1::TrainOrder::START_CHECKPOINT ||
                         order.start() == v1::TrainOrder::START_MODEL;
  phase_ = from_file ? Phase::kReceiving : Phase::kLoading;
  return absl::OkStatus();
}

absl::Status Core::TakeFile(const v1::FilePiece& piece) {
  const absl::StatusOr<bool> whole = start_file_.Add(piece);
  if (!whole.ok()) return absl::AbortedError(whole.status().message());
  if (!*whole) return absl::OkStatus();
  const std::string bytes = std::move(start_file_.bytes());
  if (order_.start() == v1::TrainOrder::START_MODEL) {
    ABSL_ASSIGN_OR_RETURN(
        state_.weights,
        FirstWeights(bytes, order_.job(), order_.plan().encoding()));
  } else {
    ABSL_ASSIGN_OR_RETURN(Checkpoint checkpoint, DecodeCheckpoint(bytes));
    state_ = std::move(checkpoint.state);
  }
  phase_ = Phase::kLoading;
  return absl::OkStatus();
}

void Core::Forget() {
  phase_ = Phase::kIdle;
  exchange_.reset();
  trainer_.reset();
  order_.Clear();
  state_ = {};
  rows_.reset();
  first_pass_.reset();
}

void Core::JoinFirstPass(const v1::PlanOrder& order, Replies& replies) {
  if (!first_pass_ || first_pass_->lineage() != order.lineage()) {
    Forget();
    first_pass_.emplace(order.lineage(), host_.NewScanner(order));
  }
  first_pass_->Join(order, replies);
  for (v1::WorkerMessage& reply : replies) reply.set_generation(generation_);
  phase_ = Phase::kPlanning;
}

bool Core::HasWork() const {
  return (phase_ == Phase::kPlanning && first_pass_->HasWork()) ||
         phase_ == Phase::kLoading || phase_ == Phase::kComputing ||
         phase_ == Phase::kAbsorbing;
}

Replies Core::Work(absl::Time now) {
  Replies replies;
  const bool in_round =
      phase_ == Phase::kComputing || phase_ == Phase::kAbsorbing;
  const absl::Status status = DoWork(now, replies);
  if (in_round) pace_.AddWork(host_.Now() - now);
  if (!status.ok() && !absl::IsCancelled(status)) Fail(status, replies);
  return replies;
}

absl::Status Core::DoWork(absl::Time now, Replies& replies) {
  if (phase_ == Phase::kLoading) return Load(replies);
  if (phase_ == Phase::kComputing) return Compute(now);
  if (phase_ == Phase::kAbsorbing) return EndRound(now, replies);
  return HasWork() ? Plan(replies) : absl::OkStatus();
}

absl::Status Core::Plan(Replies& replies) {
  absl::Status status = first_pass_->Work(replies);
  for (v1::WorkerMessage& reply : replies) reply.set_generation(generation_);
  if (!status.ok() && !absl::IsCancelled(status) && !absl::IsAborted(status))
    Forget();
  return status;
}

absl::Status Core::Load(Replies& replies) {
  const LaneRange held = {order_.first_lane(), order_.lane_count()};
  ABSL_ASSIGN_OR_RETURN(const MemoryNeed need,
                        MemoryNeed::Of(order_.job(), order_.plan()));
  if (const int most = need.MostLanes(host_.memory_limit());
      most < held.count) {
    Fail(Signed(need.Refusal(held.count, host_.memory_limit())), replies);
    v1::Failure& limit = *replies.back().mutable_failure();
    limit.set_most_lanes(most);
    limit.clear_machine();
    return absl::OkStatus();
  }
  if (!rows_ || !rows_->Hold(order_.job(), held)) {
    rows_.reset();
    auto rows = host_.Load(order_);
    if (!rows.ok()) return Signed(rows.status());
    rows_ = *std::move(rows);
  }
  const absl::StatusOr<Device*> device = host_.NewDevice();
  // It opened when the worker started, so this is no mistake of the user's.
  if (!device.ok()) return absl::InternalError(device.status().message());
  ABSL_ASSIGN_OR_RETURN(
      trainer_, Trainer::Create(**device, order_.job(), order_.plan(), held,
                                std::move(rows_), state_));
  reported_epochs_ =
      std::max<int64_t>(reported_epochs_, state_.progress.history_size());
  state_ = {};
  phase_ = Phase::kComputing;
  if (trainer_->holds_all_lanes()) return absl::OkStatus();
  exchange_.emplace(order_, generation_, *trainer_, outlet_);
  for (const v1::PeerMessage& message : std::exchange(early_, {}))
    ABSL_RETURN_IF_ERROR(Exchange(message));
  return absl::OkStatus();
}

absl::Status Core::Compute(absl::Time now) {
  if (round_start_ == absl::InfinitePast()) round_start_ = now;
  const absl::StatusOr<bool> ready = trainer_->Compute(hooks_);
  if (absl::IsInvalidArgument(ready.status()) ||
      absl::IsAborted(ready.status())) {
    // Only the files are at fault, so the state is worth saving.
    Halt();
    rows_.reset();
    return Signed(ready.status());
  }
  if (!ready.ok() || !*ready) return ready.status();
  if (trainer_->holds_all_lanes()) {
    phase_ = Phase::kAbsorbing;
    return absl::OkStatus();
  }
  phase_ = Phase::kAwaitingSum;
  return exchange_->Contribute();
}

absl::Status Core::EndRound(absl::Time now, Replies& replies) {
  const v1::TrainingProgress& progress = trainer_->progress();
  const int64_t steps_before = progress.steps();
  const int64_t epochs_before = progress.history_size();
  const absl::Duration duration = now - std::exchange(round_start_, now);
  ABSL_RETURN_IF_ERROR(trainer_->Absorb(duration));
  phase_ = Phase::kComputing;
  if (const auto pace =
          pace_.EndRound(progress.steps() > steps_before, duration))
    *Reply(replies).mutable_pace() = *pace;
  const bool epoch_ended = progress.history_size() > epochs_before;
  if (leads() && (epoch_ended || now >= next_progress_)) {
    v1::Progress& shown = *Reply(replies).mutable_progress();
    shown.set_steps(progress.steps());
    shown.set_epochs(progress.history_size());
    shown.set_loss(trainer_->mean_loss());
    shown.set_rows_per_second(trainer_->rows_per_second());
    next_progress_ = now + kProgressInterval;
  }
  const int64_t every = order_.job().checkpoint().every_steps();
  save_due_ |= every > 0 && progress.steps() > steps_before &&
               progress.steps() % every == 0;
  save_due_ |= epoch_ended &&
               SavesEpoch(order_.job().checkpoint(), progress.history_size());
  // The coordinator asks for the last checkpoint itself.
  save_due_ &= !trainer_->done();
  return epoch_ended || save_due_ ? ReportState(replies) : absl::OkStatus();
}

absl::Status Core::ReportState(Replies& replies) {
  // Checkpoints must not pile up in memory when the disk is slower than
  // training. And the last report ends the generation, with any still on its
  // way.
  if ((save_due_ || trainer_->done()) && save_under_way_) {
    phase_ = Phase::kAwaitingDisk;
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const StateView state, trainer_->State());
  v1::Report report;
  Describe(state, report);
  report.set_saving(std::exchange(save_due_, false));
  *Reply(replies).mutable_report() = report;
  phase_ = trainer_->done() ? Phase::kIdle : Phase::kComputing;
  if (!report.saving() || !leads()) return absl::OkStatus();
  save_under_way_ = true;
  return SendCheckpoint(state, report.state(),
                        SendsHistory(order_.job().checkpoint(), state),
                        replies);
}

void Core::Describe(const StateView& state, v1::Report& report) {
  *report.mutable_state() = Summarize(state);
  for (; reported_epochs_ < state.progress.history_size(); ++reported_epochs_)
    *report.add_epochs() = state.progress.history(reported_epochs_);
}

absl::Status Core::SendCheckpoint(const StateView& state,
                                  const v1::StateSummary& summary,
                                  bool with_history, Replies& replies) {
  ABSL_ASSIGN_OR_RETURN(
      const std::string file,
      EncodeCheckpoint(order_.job(), order_.plan(), state, with_history));
  for (v1::FilePiece& piece : CutIntoPieces(file, file_chunk_bytes_)) {
    v1::CheckpointPiece& sent = *Reply(replies).mutable_checkpoint();
    *sent.mutable_state() = summary;
    *sent.mutable_piece() = std::move(piece);
  }
  return absl::OkStatus();
}

absl::Status Core::Signed(const absl::Status& status) const {
  const std::string worker = "worker " + name_;
  if (absl::StrContains(status.message(), worker)) return status;
  return {status.code(), absl::StrCat(worker, ": ", status.message())};
}

void Core::Fail(const absl::Status& status, Replies& replies) {
  v1::Failure& failure = *Reply(replies).mutable_failure();
  failure.set_machine(IsMachineFailure(status));
  failure.set_reason((failure.machine() ? Signed(status) : status).message());
  failure.set_bad_input(absl::IsInvalidArgument(status));
  failure.set_passing(absl::IsAborted(status));
  if (DataRoots::IsRefusal(status.message())) failure.set_most_lanes(0);
  // A state that was only waiting for its rows is still good.
  if (trainer_) Forget();
  phase_ = Phase::kIdle;
}

v1::WorkerMessage& Core::Reply(Replies& replies) const {
  replies.emplace_back().set_generation(generation_);
  return replies.back();
}

}  // namespace lockstep::worker
