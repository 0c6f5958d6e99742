#include "coordinator/reducer.h"

#include <string>
#include <utility>

#include "common/kernels/lane_tree.h"
#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

// Leaves the sum in the first part.
template <typename T, typename Bytes>
void AddUp(std::map<int, v1::SumChunk>& parts, const Bytes& bytes_of) {
  std::vector<SubtreeSum<T>> sums;
  sums.reserve(parts.size());
  for (auto& [first, part] : parts) {
    sums.push_back({{first, part.lane_count()},
                    reinterpret_cast<T*>(bytes_of(part)->data())});
  }
  CHECK_EQ(AddSiblings(absl::MakeSpan(sums),
                       bytes_of(parts.begin()->second)->size() / sizeof(T)),
           1);
}

}  // namespace

std::vector<LaneRange> DealLanes(int lanes, int workers) {
  std::vector<LaneRange> held(workers);
  for (int i = 0; i < workers; ++i) {
    const int first = i * lanes / workers;
    held[i] = {first, (i + 1) * lanes / workers - first};
  }
  return held;
}

Reducer::Reducer(absl::Span<const LaneRange> held) {
  for (const LaneRange range : held) {
    for (const LaneRange subtree : Subtrees(range))
      subtree_sizes_[subtree.first] = subtree.count;
  }
}

absl::StatusOr<std::optional<v1::SumChunk>> Reducer::Add(v1::SumChunk part) {
  const auto subtree = subtree_sizes_.find(part.first_lane());
  if (subtree == subtree_sizes_.end() || subtree->second != part.lane_count()) {
    return absl::InternalError("sent a sum over lanes that nobody was dealt");
  }
  if (part.round() < round_) return std::nullopt;
  if (part.round() > round_) chunks_.clear();
  round_ = part.round();

  Chunk& chunk = chunks_[part.chunk()];
  if (chunk.summed) return std::nullopt;
  if (!chunk.parts.empty()) {
    const v1::SumChunk& other = chunk.parts.begin()->second;
    if (other.gradient().size() != part.gradient().size() ||
        other.tally().size() != part.tally().size()) {
      return absl::InternalError(
          "sent a sum whose size differs from the other workers'");
    }
  }
  chunk.parts[subtree->first] = std::move(part);
  if (chunk.parts.size() < subtree_sizes_.size()) return std::nullopt;

  AddUp<float>(chunk.parts,
               [](v1::SumChunk& each) { return each.mutable_gradient(); });
  AddUp<double>(chunk.parts,
                [](v1::SumChunk& each) { return each.mutable_tally(); });
  v1::SumChunk sum = std::move(chunk.parts.begin()->second);
  sum.clear_first_lane();
  sum.clear_lane_count();
  chunk = {.summed = true};
  return sum;
}

}  // namespace lockstep::coordinator
