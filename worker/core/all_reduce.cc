#include "worker/core/all_reduce.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/protocol/reducer.h"
#include "glog/logging.h"

namespace lockstep::worker {

AllReduce::AllReduce(const v1::TrainOrder& order, Trainer& trainer)
    : chunk_weights_(std::max<int64_t>(order.chunk_bytes() / sizeof(float), 1)),
      trainer_(trainer),
      lists_(trainer),
      statistics_(order, trainer) {
  CHECK(!trainer.holds_all_lanes());
  if (order.peers().empty()) return;
  const std::vector<v1::Peer> peers(order.peers().begin(), order.peers().end());
  const auto own =
      std::ranges::find(peers, order.first_lane(), &v1::Peer::first_lane);
  CHECK(own != peers.end());
  butterfly_.emplace(peers, static_cast<int>(own - peers.begin()));
}

// Up to about this size, a second round of messages costs more than the bytes
// that splitting saves. A validation has no gradient.
bool AllReduce::IsSmall() const {
  constexpr int64_t kSmallWeights = 32 << 10;
  return std::ssize(trainer_.gradient(0)) <=
         std::min(kSmallWeights, chunk_weights_);
}

int AllReduce::ChunkCount() const {
  const int64_t weights = IsSmall() ? 0 : std::ssize(trainer_.gradient(0));
  return 1 + ListChunkCount() + (weights + chunk_weights_ - 1) / chunk_weights_;
}

int AllReduce::ListChunkCount() const {
  return (trainer_.list_floats() + chunk_weights_ - 1) / chunk_weights_;
}

int64_t AllReduce::FirstWeight(int chunk) const {
  return (chunk - 1 - ListChunkCount()) * chunk_weights_;
}

absl::Span<float> AllReduce::Gradient(size_t subtree, int chunk) const {
  const absl::Span<float> all = trainer_.gradient(subtree);
  if (HasOnlyWeights(chunk))
    return all.subspan(FirstWeight(chunk), chunk_weights_);
  return chunk == 0 && IsSmall() ? all : absl::Span<float>();
}

absl::Status AllReduce::SendChunk(int chunk, Effects& effects) {
  missing_.resize(ChunkCount());
  missing_[chunk] = true;
  ++missing_count_;
  const bool split = butterfly_ && HasOnlyWeights(chunk);
  std::vector<v1::SumChunk> parts(trainer_.subtrees().size());
  for (size_t i = 0; i < parts.size(); ++i) {
    v1::SumChunk& part = parts[i];
    part.set_chunk(chunk);
    const absl::Span<float> values = Gradient(i, chunk);
    part.set_gradient(split ? absl::MakeCordFromExternal(BytesOf(values), [] {})
                            : CopyToCord(values));
    if (HasLists(chunk)) lists_.TakePart(i, chunk - 1, part);
    if (chunk > 0) continue;
    part.set_metric_sums(BytesOf(trainer_.metric_sums(i)));
    part.set_save(std::exchange(asks_to_save_, false));
  }
  return Send(std::move(parts), split, effects);
}

absl::Status AllReduce::Send(std::vector<v1::SumChunk> parts, bool split,
                             Effects& effects) {
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i].set_round(round_);
    parts[i].set_first_lane(trainer_.subtrees()[i].first);
    parts[i].set_lane_count(trainer_.subtrees()[i].count);
  }
  if (butterfly_)
    return TakeResult(butterfly_->Start(std::move(parts), split, effects));
  for (v1::SumChunk& part : parts)
    *effects.AddMessage().mutable_part() = std::move(part);
  return absl::OkStatus();
}

absl::StatusOr<bool> AllReduce::SendReadyChunk(int64_t first_weight,
                                               Effects& effects) {
  CHECK(!sent_all_);
  const int chunk = ChunkCount() - 1 - chunks_sent_;
  if (!HasOnlyWeights(chunk) || FirstWeight(chunk) < first_weight) return false;
  ++chunks_sent_;
  ABSL_RETURN_IF_ERROR(SendChunk(chunk, effects));
  return true;
}

absl::Status AllReduce::SendStatistics(Effects& effects) {
  for (std::vector<v1::SumChunk>& parts : statistics_.Cut(round_))
    ABSL_RETURN_IF_ERROR(Send(std::move(parts), /*split=*/false, effects));
  return absl::OkStatus();
}

absl::Status AllReduce::SendRest(Effects& effects) {
  lists_.Cut(ListChunkCount());
  for (int chunk = ChunkCount() - 1 - chunks_sent_; chunk >= 0; --chunk)
    ABSL_RETURN_IF_ERROR(SendChunk(chunk, effects));
  sent_all_ = true;
  return absl::OkStatus();
}

absl::Status AllReduce::Take(v1::PeerMessage message, Effects& effects) {
  if (!butterfly_) return absl::OkStatus();
  return TakeResult(butterfly_->Take(std::move(message), effects));
}

absl::Status AllReduce::TakeResult(const Butterfly::Result& result) {
  return result.ok() && *result ? TakeTotal(**result) : result.status();
}

absl::Status AllReduce::TakeTotal(const v1::SumChunk& total) {
  if (total.round() != round_) return absl::OkStatus();
  if (total.chunk() < 0) return statistics_.TakeTotal(total);
  if (missing_.empty()) return absl::OkStatus();
  if (total.chunk() >= std::ssize(missing_))
    return absl::AbortedError("got a sum with too many chunks");
  if (!missing_[total.chunk()]) return absl::OkStatus();

  const absl::Span<float> gradient = Gradient(0, total.chunk());
  const absl::Span<double> metric_sums =
      total.chunk() == 0 ? trainer_.metric_sums(0) : absl::Span<double>();
  if (total.gradient().size() != BytesOf(gradient).size() ||
      total.metric_sums().size() != BytesOf(metric_sums).size()) {
    return absl::AbortedError("got a sum of the wrong size");
  }
  if (HasLists(total.chunk())) ABSL_RETURN_IF_ERROR(lists_.AddTotal(total));
  CopyFromCord(total.gradient(), gradient);
  std::ranges::copy(total.metric_sums(),
                    reinterpret_cast<char*>(metric_sums.data()));
  saves_ |= total.save();
  missing_[total.chunk()] = false;
  --missing_count_;
  return absl::OkStatus();
}

bool AllReduce::NextRound() {
  CHECK(complete());
  missing_.clear();
  sent_all_ = false;
  chunks_sent_ = 0;
  ++round_;
  return std::exchange(saves_, false);
}

}  // namespace lockstep::worker
