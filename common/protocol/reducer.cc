#include "common/protocol/reducer.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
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

// Null unless the cord is one aligned block.
const float* FloatsIn(const absl::Cord& cord) {
  const std::optional<std::string_view> flat = cord.TryFlat();
  return flat && reinterpret_cast<uintptr_t>(flat->data()) % alignof(float) == 0
             ? reinterpret_cast<const float*>(flat->data())
             : nullptr;
}

// Either may be the left one, since a + b has the bits of b + a.
absl::Cord AddGradients(const absl::Cord& a, const absl::Cord& b) {
  const size_t size = a.size() / sizeof(float);
  if (size == 0) return {};
  const float* const first = FloatsIn(a);
  const float* const second = FloatsIn(b);
  Floats sum = std::make_unique_for_overwrite<float[]>(size);
  if (first && second) {
    std::transform(first, first + size, second, sum.get(), std::plus());
  } else {
    // gRPC hands over what it has received in many pieces.
    CopyFromCord(first ? b : a, {sum.get(), size});
    std::vector<float> joined(first || second ? 0 : size);
    if (!joined.empty()) CopyFromCord(b, absl::MakeSpan(joined));
    AddTo(sum.get(), first ? first : second ? second : joined.data(), size);
  }
  return Adopt(std::move(sum), size);
}

absl::Status AddSibling(const v1::SumChunk& right, v1::SumChunk& left) {
  left.set_lane_count(2 * left.lane_count());
  left.set_save(left.save() || right.save());
  left.set_gradient(AddGradients(left.gradient(), right.gradient()));
  AddTo(reinterpret_cast<double*>(left.mutable_metric_sums()->data()),
        reinterpret_cast<const double*>(right.metric_sums().data()),
        right.metric_sums().size() / sizeof(double));
  for (int i = 0; i < left.lists_size(); ++i) {
    const RowList lists[] = {ListIn(left.lists(i)), ListIn(right.lists(i))};
    if (!std::ranges::all_of(lists, &RowList::IsSound))
      return absl::InternalError("sent a list whose rows are in disorder");
    PutList(AddLists(lists[0], lists[1]), *left.mutable_lists(i));
  }
  return absl::OkStatus();
}

LaneRange LanesOfPart(const v1::SumChunk& part) {
  return {part.first_lane(), part.lane_count()};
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

absl::Cord CopyOfCord(const absl::Cord& floats) {
  const size_t size = floats.size() / sizeof(float);
  Floats copy = std::make_unique_for_overwrite<float[]>(size);
  CopyFromCord(floats, {copy.get(), size});
  return Adopt(std::move(copy), size);
}

void CopyFromCord(const absl::Cord& cord, absl::Span<float> to) {
  CHECK_EQ(cord.size(), to.size() * sizeof(float));
  char* next = reinterpret_cast<char*>(to.data());
  for (const std::string_view piece : cord.Chunks())
    next = std::ranges::copy(piece, next).out;
}

absl::Status PushPart(v1::SumChunk part, std::vector<v1::SumChunk>& sums) {
  const v1::SumChunk& other = sums.empty() ? part : sums.back();
  if (other.gradient().size() != part.gradient().size() ||
      other.metric_sums().size() != part.metric_sums().size() ||
      part.gradient().size() % sizeof(float) != 0 ||
      !std::ranges::equal(other.lists(), part.lists(), {},
                          &v1::ListedRows::width, &v1::ListedRows::width)) {
    return absl::InternalError(
        "sent a sum whose size differs from the other workers'");
  }
  sums.push_back(std::move(part));
  for (; sums.size() > 1 &&
         AreSiblings(LanesOfPart(sums.end()[-2]), LanesOfPart(sums.back()));
       sums.pop_back()) {
    ABSL_RETURN_IF_ERROR(AddSibling(sums.back(), sums.end()[-2]));
  }
  return absl::OkStatus();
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
  chunk.parts[subtree->first] = std::move(part);
  if (chunk.parts.size() < subtree_sizes_.size()) return std::nullopt;

  std::vector<v1::SumChunk> sums;
  Chunk complete = std::exchange(chunk, {.summed = true});
  for (auto& [first, each] : complete.parts)
    ABSL_RETURN_IF_ERROR(PushPart(std::move(each), sums));
  CHECK_EQ(sums.size(), 1);
  return std::move(sums[0]);
}

}  // namespace lockstep
