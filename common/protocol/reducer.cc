#include "common/protocol/reducer.h"

#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>

#include "common/base/lane_tree.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

using Floats = std::unique_ptr<float[]>;

absl::Cord Adopt(Floats values, size_t count) {
  const std::string_view bytes(reinterpret_cast<const char*>(values.get()),
                               count * sizeof(float));
  return absl::MakeCordFromExternal(bytes, [owned = std::move(values)] {});
}

// Leaves the total in the first part.
void AddMetricSums(std::map<int, v1::SumChunk>& parts) {
  std::vector<SubtreeSum<double>> sums;
  sums.reserve(parts.size());
  for (auto& [first, part] : parts) {
    sums.push_back(
        {{first, part.lane_count()},
         reinterpret_cast<double*>(part.mutable_metric_sums()->data())});
  }
  CHECK_EQ(
      AddSiblings(absl::MakeSpan(sums),
                  parts.begin()->second.metric_sums().size() / sizeof(double)),
      1);
}

// Returns nothing if a part's list is not sound.
std::optional<RowList> AddListsAt(int index,
                                  const std::map<int, v1::SumChunk>& parts) {
  std::vector<std::pair<LaneRange, RowList>> stack;
  for (const auto& [first, part] : parts) {
    LaneRange lanes = {first, part.lane_count()};
    RowList sum = ListIn(part.lists(index));
    if (!sum.IsSound()) return std::nullopt;
    for (; !stack.empty() && AreSiblings(stack.back().first, lanes);
         stack.pop_back()) {
      sum = AddLists(stack.back().second, sum);
      lanes = {stack.back().first.first, 2 * lanes.count};
    }
    stack.emplace_back(lanes, std::move(sum));
  }
  CHECK_EQ(stack.size(), 1);
  return std::move(stack[0].second);
}

}  // namespace

void PutList(const RowList& list, v1::ListedRows& message) {
  message.set_width(list.width);
  message.mutable_ids()->Assign(list.ids.begin(), list.ids.end());
  message.mutable_rows()->Assign(list.rows.begin(), list.rows.end());
}

RowList ListIn(const v1::ListedRows& message) {
  const absl::Span<const uint32_t> ids = message.ids();
  const absl::Span<const float> rows = message.rows();
  return {
      message.width(), {ids.begin(), ids.end()}, {rows.begin(), rows.end()}};
}

absl::Cord CopyToCord(absl::Span<const float> values) {
  Floats copy = std::make_unique_for_overwrite<float[]>(values.size());
  std::ranges::copy(values, copy.get());
  return Adopt(std::move(copy), values.size());
}

void CopyFromCord(const absl::Cord& cord, absl::Span<float> to) {
  CHECK_EQ(cord.size(), to.size() * sizeof(float));
  char* next = reinterpret_cast<char*>(to.data());
  for (const std::string_view piece : cord.Chunks())
    next = std::ranges::copy(piece, next).out;
}

Reducer::Reducer(absl::Span<const LaneRange> held) {
  for (const LaneRange range : held) {
    for (const LaneRange subtree : Subtrees(range))
      subtree_sizes_[subtree.first] = subtree.count;
  }
}

absl::StatusOr<std::optional<v1::SumChunk>> Reducer::Add(v1::SumChunk part) {
  const auto subtree = subtree_sizes_.find(part.first_lane());
  if (subtree == subtree_sizes_.end() || subtree->second != part.lane_count())
    return absl::InternalError("sent a sum over lanes that nobody was dealt");
  if (part.round() < round_) return std::nullopt;
  if (part.round() > round_) chunks_.clear();
  round_ = part.round();

  Chunk& chunk = chunks_[part.chunk()];
  if (chunk.summed) return std::nullopt;
  const v1::SumChunk& other =
      chunk.parts.empty() ? part : chunk.parts.begin()->second;
  if (other.gradient().size() != part.gradient().size() ||
      other.metric_sums().size() != part.metric_sums().size() ||
      part.gradient().size() % sizeof(float) != 0 ||
      !std::ranges::equal(other.lists(), part.lists(), {},
                          &v1::ListedRows::width, &v1::ListedRows::width)) {
    return absl::InternalError(
        "sent a sum whose size differs from the other workers'");
  }
  chunk.parts[subtree->first] = std::move(part);
  if (chunk.parts.size() < subtree_sizes_.size()) return std::nullopt;

  AddMetricSums(chunk.parts);
  v1::SumChunk sum;
  sum.set_round(round_);
  sum.set_chunk(chunk.parts.begin()->second.chunk());
  sum.set_gradient(AddGradients(chunk));
  sum.set_metric_sums(chunk.parts.begin()->second.metric_sums());
  for (int i = 0; i < chunk.parts.begin()->second.lists_size(); ++i) {
    const std::optional<RowList> list = AddListsAt(i, chunk.parts);
    if (!list)
      return absl::InternalError("sent a list whose rows are in disorder");
    PutList(*list, *sum.add_lists());
  }
  chunk = {.summed = true};
  return sum;
}

// Goes through the parts in lane order. A subtree that waits for its sibling
// lies on a stack, which is small enough to stay in the CPU's cache. In the end
// the bottom of the stack holds the total.
absl::Cord Reducer::AddGradients(const Chunk& chunk) {
  const size_t size =
      chunk.parts.begin()->second.gradient().size() / sizeof(float);
  Floats total = std::make_unique_for_overwrite<float[]>(size);
  const size_t deepest =
      std::min<size_t>(chunk.parts.size() - 1, kMaxLaneLevels);
  pending_.resize(std::max(pending_.size(), deepest * size));
  SubtreeSum<float> stack[kMaxLaneLevels + 1];
  size_t depth = 0;
  for (const auto& [first, part] : chunk.parts) {
    float* const values =
        depth == 0 ? total.get() : pending_.data() + (depth - 1) * size;
    CopyFromCord(part.gradient(), {values, size});
    stack[depth] = {{first, part.lane_count()}, values};
    depth = AddSiblings(absl::MakeSpan(stack, depth + 1), size);
  }
  CHECK_EQ(depth, 1);
  return Adopt(std::move(total), size);
}

}  // namespace lockstep
