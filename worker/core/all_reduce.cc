#include "worker/core/all_reduce.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"

namespace lockstep::worker {

AllReduce::AllReduce(const v1::TrainOrder& order, Trainer& trainer)
    : chunk_weights_(std::max<int64_t>(order.chunk_bytes() / sizeof(float), 1)),
      peers_(order.peers().begin(), order.peers().end()),
      trainer_(trainer),
      lists_(trainer) {
  CHECK(!trainer.holds_all_lanes());
  if (peers_.empty()) return;
  std::vector<LaneRange> held;
  for (v1::Peer& peer : peers_) {
    peer.set_rank(held.size());
    if (peer.first_lane() == order.first_lane()) rank_ = held.size();
    held.push_back({peer.first_lane(), peer.lane_count()});
  }
  CHECK_GE(rank_, 0);
  reducer_.emplace(held);
}

// A validation has no gradient, and so has only chunk 0.
int AllReduce::ChunkCount() const {
  const int chunks =
      (std::ssize(trainer_.gradient(0)) + chunk_weights_ - 1) / chunk_weights_;
  return ListChunkCount() + (peers_.empty() ? std::max(chunks, 1) : chunks + 1);
}

int AllReduce::ListChunkCount() const {
  return (trainer_.list_floats() + chunk_weights_ - 1) / chunk_weights_;
}

int64_t AllReduce::FirstWeight(int chunk) const {
  if (HasLists(chunk)) return -1;
  if (chunk > 0) chunk -= ListChunkCount();
  return (peers_.empty() ? chunk : chunk - 1) * chunk_weights_;
}

absl::Span<float> AllReduce::Gradient(size_t subtree, int chunk) const {
  if (FirstWeight(chunk) < 0) return {};
  return trainer_.gradient(subtree).subspan(FirstWeight(chunk), chunk_weights_);
}

v1::SumChunk AllReduce::Part(size_t subtree, int chunk) {
  v1::SumChunk part;
  part.set_round(round_);
  part.set_chunk(chunk);
  part.set_first_lane(trainer_.subtrees()[subtree].first);
  part.set_lane_count(trainer_.subtrees()[subtree].count);
  // A part that is sent needs a copy, since the message may outlive the
  // trainer. One that goes only to this worker's own Reducer does not.
  const absl::Span<float> values = Gradient(subtree, chunk);
  part.set_gradient(Owns(chunk)
                        ? absl::MakeCordFromExternal(BytesOf(values), [] {})
                        : CopyToCord(values));
  if (chunk == 0) part.set_metric_sums(BytesOf(trainer_.metric_sums(subtree)));
  if (HasLists(chunk)) lists_.TakePart(subtree, chunk - 1, part);
  return part;
}

bool AllReduce::SendParts(int chunk, Effects& effects) {
  missing_.resize(ChunkCount());
  missing_[chunk] = true;
  ++missing_count_;
  if (Owns(chunk)) return false;
  for (size_t i = 0; i < trainer_.subtrees().size(); ++i) {
    v1::SumChunk& sent =
        GoesToPeers(chunk)
            ? *effects.AddPeerMessage(peers_[OwnerOf(chunk)]).mutable_part()
            : *effects.AddMessage().mutable_part();
    sent = Part(i, chunk);
  }
  return true;
}

bool AllReduce::SendReadyChunk(int64_t first_weight, Effects& effects) {
  CHECK(!sent_all_);
  // Chunk 0 waits for SendRest(), because the metric sums are not ready yet.
  for (int chunk = ChunkCount() - 1 - chunks_sent_;
       chunk > 0 && FirstWeight(chunk) >= first_weight; --chunk) {
    ++chunks_sent_;
    if (SendParts(chunk, effects)) return true;
  }
  return false;
}

void AllReduce::SendRest(Effects& effects) {
  while (SendReadyChunk(0, effects)) {
  }
  lists_.Cut(ListChunkCount());
  for (int chunk = ListChunkCount(); chunk >= 0; --chunk)
    SendParts(chunk, effects);
  sent_all_ = true;
  next_own_chunk_ = OwnChunkBelow(ChunkCount());
  effects.sums_own_chunk = next_own_chunk_ > 0;
}

int AllReduce::OwnChunkBelow(int chunk) const {
  do {
    --chunk;
  } while (chunk > 0 && !Owns(chunk));
  return chunk;
}

absl::Status AllReduce::SumOwnChunk(Effects& effects) {
  CHECK_GT(next_own_chunk_, 0);
  for (size_t i = 0; i < trainer_.subtrees().size(); ++i)
    ABSL_RETURN_IF_ERROR(TakePart(Part(i, next_own_chunk_), effects));
  next_own_chunk_ = OwnChunkBelow(next_own_chunk_);
  effects.sums_own_chunk = next_own_chunk_ > 0;
  return absl::OkStatus();
}

absl::Status AllReduce::TakePart(v1::SumChunk part, Effects& effects) {
  if (!Owns(part.chunk()))
    return absl::AbortedError("got a part that another worker adds up");
  const absl::StatusOr<std::optional<v1::SumChunk>> total =
      reducer_->Add(std::move(part));
  if (!total.ok()) {
    return absl::AbortedError(
        absl::StrCat("a peer ", total.status().message()));
  }
  if (!*total) return absl::OkStatus();
  // Each owner starts with the next rank, so that no worker gets every total at
  // once. The messages share the total's bytes.
  for (size_t step = 1; step < peers_.size(); ++step) {
    const int rank = (rank_ + step) % peers_.size();
    *effects.AddPeerMessage(peers_[rank]).mutable_sum() = **total;
  }
  return TakeTotal(**total);
}

absl::Status AllReduce::TakeTotal(const v1::SumChunk& total) {
  if (total.round() != round_ || missing_.empty()) return absl::OkStatus();
  if (total.chunk() < 0 || total.chunk() >= std::ssize(missing_))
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
  missing_[total.chunk()] = false;
  --missing_count_;
  return absl::OkStatus();
}

void AllReduce::NextRound() {
  CHECK(complete());
  missing_.clear();
  sent_all_ = false;
  chunks_sent_ = 0;
  ++round_;
}

}  // namespace lockstep::worker
