#include "worker/core/all_reduce.h"

#include <algorithm>

#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace lockstep::worker {
namespace {

template <typename T>
std::string_view Bytes(absl::Span<T> values) {
  return {reinterpret_cast<const char*>(values.data()),
          values.size() * sizeof(T)};
}

}  // namespace

AllReduce::AllReduce(const v1::TrainOrder& order, uint64_t generation,
                     Trainer& trainer, Outlet& outlet)
    : generation_(generation),
      chunk_weights_(std::max<int64_t>(order.chunk_bytes() / sizeof(float), 1)),
      peers_(order.peers().begin(), order.peers().end()),
      trainer_(trainer),
      outlet_(outlet) {
  std::vector<LaneRange> held;
  for (const v1::Peer& peer : peers_) {
    if (peer.first_lane() == order.first_lane()) place_ = held.size();
    held.push_back({peer.first_lane(), peer.lane_count()});
  }
  if (!held.empty()) reducer_.emplace(held);
}

int AllReduce::ChunkCount() const {
  const int chunks =
      (std::ssize(trainer_.gradient(0)) + chunk_weights_ - 1) / chunk_weights_;
  return peers_.empty() ? std::max(chunks, 1) : chunks + 1;
}

int64_t AllReduce::FirstWeight(int chunk) const {
  return (peers_.empty() ? chunk : chunk - 1) * chunk_weights_;
}

absl::Span<float> AllReduce::Gradient(size_t subtree, int chunk) const {
  if (FirstWeight(chunk) < 0) return {};
  return trainer_.gradient(subtree).subspan(FirstWeight(chunk), chunk_weights_);
}

bool AllReduce::Owns(int chunk) const {
  return !peers_.empty() && chunk > 0 && OwnerOf(chunk) == place_;
}

v1::SumChunk AllReduce::Part(size_t subtree, int chunk) const {
  v1::SumChunk part;
  part.set_round(round_);
  part.set_chunk(chunk);
  part.set_first_lane(trainer_.subtrees()[subtree].first);
  part.set_lane_count(trainer_.subtrees()[subtree].count);
  // A message may outlive the trainer. A part that stays here does not.
  const absl::Span<float> values = Gradient(subtree, chunk);
  part.set_gradient(Owns(chunk)
                        ? absl::MakeCordFromExternal(Bytes(values), [] {})
                        : CopyToCord(values));
  if (chunk == 0) part.set_tally(Bytes(trainer_.tally(subtree)));
  return part;
}

void AllReduce::Send(v1::SumChunk part) {
  if (peers_.empty() || part.chunk() == 0) {
    v1::WorkerMessage message;
    message.set_generation(generation_);
    *message.mutable_part() = std::move(part);
    return outlet_.ToCoordinator(std::move(message));
  }
  const int owner = OwnerOf(part.chunk());
  v1::PeerMessage message;
  message.set_generation(generation_);
  *message.mutable_part() = std::move(part);
  outlet_.ToPeer(owner, peers_[owner].address(), std::move(message));
}

void AllReduce::Offer(int64_t first_weight) {
  for (int chunk = ChunkCount() - 1 - offered_;
       chunk > 0 && FirstWeight(chunk) >= first_weight; --chunk, ++offered_) {
    for (size_t i = 0; i < trainer_.subtrees().size() && !Owns(chunk); ++i)
      Send(Part(i, chunk));
  }
}

absl::Status AllReduce::Contribute() {
  Offer(0);
  missing_count_ = ChunkCount();
  missing_.assign(missing_count_, true);
  for (size_t i = 0; i < trainer_.subtrees().size(); ++i) Send(Part(i, 0));
  for (int chunk = ChunkCount() - 1; chunk > 0; --chunk) {
    for (size_t i = 0; i < trainer_.subtrees().size() && Owns(chunk); ++i)
      ABSL_RETURN_IF_ERROR(TakePart(Part(i, chunk)));
  }
  return absl::OkStatus();
}

absl::Status AllReduce::TakePart(v1::SumChunk part) {
  if (!Owns(part.chunk()))
    return absl::AbortedError("got a part that another worker adds up");
  absl::StatusOr<std::optional<v1::SumChunk>> sum =
      reducer_->Add(std::move(part));
  if (!sum.ok())
    return absl::AbortedError(absl::StrCat("a peer ", sum.status().message()));
  if (!*sum) return absl::OkStatus();
  v1::PeerMessage message;
  message.set_generation(generation_);
  *message.mutable_sum() = **std::move(sum);
  // Each starts with its neighbour, so that no worker gets every sum at once.
  for (size_t step = 1; step < peers_.size(); ++step) {
    const int place = (place_ + step) % peers_.size();
    outlet_.ToPeer(place, peers_[place].address(), message);
  }
  return TakeSum(message.sum());
}

absl::Status AllReduce::TakeSum(const v1::SumChunk& sum) {
  if (sum.round() != round_ || missing_.empty()) return absl::OkStatus();
  if (sum.chunk() < 0 || sum.chunk() >= std::ssize(missing_))
    return absl::AbortedError("got a sum with too many chunks");
  if (!missing_[sum.chunk()]) return absl::OkStatus();
  const absl::Span<float> gradient = Gradient(0, sum.chunk());
  const absl::Span<double> tally =
      sum.chunk() == 0 ? trainer_.tally(0) : absl::Span<double>();
  if (sum.gradient().size() != Bytes(gradient).size() ||
      sum.tally().size() != Bytes(tally).size())
    return absl::AbortedError("got a sum of the wrong size");
  CopyFromCord(sum.gradient(), gradient);
  std::ranges::copy(sum.tally(), reinterpret_cast<char*>(tally.data()));
  missing_[sum.chunk()] = false;
  --missing_count_;
  return absl::OkStatus();
}

bool AllReduce::EndRound() {
  if (missing_.empty() || missing_count_ > 0) return false;
  missing_.clear();
  offered_ = 0;
  ++round_;
  return true;
}

}  // namespace lockstep::worker
