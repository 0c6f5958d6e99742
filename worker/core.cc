#include "worker/core.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/rpc/protocol.h"

namespace lockstep::worker {
namespace {

constexpr absl::Duration kProgressInterval = absl::Milliseconds(100);

template <typename T>
absl::Span<char> Bytes(absl::Span<T> values) {
  return {reinterpret_cast<char*>(values.data()), values.size() * sizeof(T)};
}

std::string_view View(absl::Span<char> bytes) {
  return {bytes.data(), bytes.size()};
}

}  // namespace

Replies Core::Handle(const v1::CoordinatorMessage& message) {
  Replies replies;
  if (!message.has_sum()) {
    Stop();
    order_ = message;
    if (message.has_plan()) phase_ = Phase::kPlanning;
    if (message.has_train()) phase_ = Phase::kLoading;
  } else if (phase_ == Phase::kAwaitingSum &&
             message.generation() == order_.generation() &&
             message.sum().round() == round_) {
    if (const absl::Status taken = TakeSum(message.sum()); !taken.ok())
      Fail(taken, replies);
  }
  return replies;
}

bool Core::HasWork() const {
  return phase_ != Phase::kIdle && phase_ != Phase::kAwaitingSum;
}

Replies Core::Work(absl::Time now) {
  Replies replies;
  const absl::Status status = DoWork(now, replies);
  if (!status.ok() && !absl::IsCancelled(status)) Fail(status, replies);
  return replies;
}

void Core::Stop() {
  phase_ = Phase::kIdle;
  trainer_.reset();
  round_ = 0;
  round_start_ = absl::InfinitePast();
}

absl::Status Core::DoWork(absl::Time now, Replies& replies) {
  if (phase_ == Phase::kPlanning) {
    ABSL_ASSIGN_OR_RETURN(v1::Plan plan, host_.Plan(order_.plan().job()));
    *Reply(replies).mutable_plan() = std::move(plan);
    Stop();
    return absl::OkStatus();
  }
  if (phase_ == Phase::kLoading) return Load();
  if (phase_ == Phase::kAbsorbing) return EndRound(now, replies);
  if (phase_ != Phase::kComputing) return absl::OkStatus();

  if (round_start_ == absl::InfinitePast()) round_start_ = now;
  ABSL_ASSIGN_OR_RETURN(const bool ready, trainer_->Compute());
  if (!ready) return absl::OkStatus();
  phase_ = Phase::kAbsorbing;
  if (!trainer_->holds_all_lanes()) SendPart(replies);
  return absl::OkStatus();
}

absl::Status Core::Load() {
  const v1::TrainOrder& order = order_.train();
  const LaneRange held = {order.first_lane(), order.lane_count()};
  auto rows = host_.Load(order.job(), order.plan(), held);
  if (!rows.ok())
    return absl::Status(
        rows.status().code(),
        absl::StrCat("worker ", name_, ": ", rows.status().message()));
  ABSL_ASSIGN_OR_RETURN(Device * device, host_.NewDevice());
  ABSL_ASSIGN_OR_RETURN(
      trainer_, Trainer::Create(*device, order.job(), order.plan(), held,
                                *std::move(rows)));
  phase_ = Phase::kComputing;
  return absl::OkStatus();
}

void Core::SendPart(Replies& replies) {
  const int chunks = ChunkCount(Bytes(trainer_->gradient(0)).size());
  for (int chunk = 0; chunk < chunks; ++chunk) {
    for (size_t i = 0; i < trainer_->subtrees().size(); ++i) {
      v1::SumChunk& part = *Reply(replies).mutable_part();
      part.set_round(round_);
      part.set_chunk(chunk);
      part.set_first_lane(trainer_->subtrees()[i].first);
      part.set_lane_count(trainer_->subtrees()[i].count);
      part.set_gradient(View(Bytes(trainer_->gradient(i))
                                 .subspan(chunk * kChunkBytes, kChunkBytes)));
      if (chunk == 0) part.set_tally(View(Bytes(trainer_->tally(i))));
    }
  }
  chunks_missing_.assign(chunks, true);
  phase_ = Phase::kAwaitingSum;
}

absl::Status Core::TakeSum(const v1::SumChunk& sum) {
  if (sum.chunk() < 0 || sum.chunk() >= std::ssize(chunks_missing_))
    return absl::InternalError("got a sum with too many chunks");
  const absl::Span<char> gradient =
      Bytes(trainer_->gradient(0))
          .subspan(sum.chunk() * kChunkBytes, kChunkBytes);
  const absl::Span<char> tally =
      sum.chunk() == 0 ? Bytes(trainer_->tally(0)) : absl::Span<char>();
  if (sum.gradient().size() != gradient.size() ||
      sum.tally().size() != tally.size())
    return absl::InternalError("got a sum of the wrong size");
  std::copy(sum.gradient().begin(), sum.gradient().end(), gradient.begin());
  std::copy(sum.tally().begin(), sum.tally().end(), tally.begin());
  chunks_missing_[sum.chunk()] = false;
  if (std::ranges::count(chunks_missing_, true) == 0)
    phase_ = Phase::kAbsorbing;
  return absl::OkStatus();
}

absl::Status Core::EndRound(absl::Time now, Replies& replies) {
  const size_t epochs = trainer_->history().size();
  ABSL_RETURN_IF_ERROR(
      trainer_->Absorb(now - std::exchange(round_start_, now)));
  ++round_;
  phase_ = Phase::kComputing;
  const bool epoch_ended = trainer_->history().size() > epochs;
  if (leads() && epoch_ended)
    *Reply(replies).mutable_epoch() = trainer_->history().back();
  if (leads() && (epoch_ended || now >= next_progress_)) {
    v1::Progress& progress = *Reply(replies).mutable_progress();
    progress.set_steps(trainer_->steps());
    progress.set_loss(trainer_->mean_loss());
    progress.set_rows_per_second(trainer_->rows_per_second());
    next_progress_ = now + kProgressInterval;
  }
  return trainer_->done() ? Deliver(replies) : absl::OkStatus();
}

absl::Status Core::Deliver(Replies& replies) {
  if (leads()) {
    ABSL_ASSIGN_OR_RETURN(const std::string file, trainer_->ModelFile());
    for (size_t at = 0; at < file.size(); at += kChunkBytes)
      Reply(replies).set_model_chunk(file.substr(at, kChunkBytes));
  }
  ABSL_ASSIGN_OR_RETURN(v1::Outcome outcome, trainer_->Outcome());
  *Reply(replies).mutable_finished() = std::move(outcome);
  Stop();
  return absl::OkStatus();
}

void Core::Fail(const absl::Status& status, Replies& replies) {
  v1::Failure& failure = *Reply(replies).mutable_failure();
  failure.set_reason(status.message());
  failure.set_bad_input(absl::IsInvalidArgument(status));
  Stop();
}

v1::WorkerMessage& Core::Reply(Replies& replies) const {
  replies.emplace_back().set_generation(order_.generation());
  return replies.back();
}

}  // namespace lockstep::worker
