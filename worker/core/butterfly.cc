#include "worker/core/butterfly.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/protocol/reducer.h"
#include "glog/logging.h"

namespace lockstep::worker {
namespace {

// The floats [begin, end) of the chunk that `sum` has some of.
v1::SumChunk PieceOf(const v1::SumChunk& sum, int64_t begin, int64_t end) {
  v1::SumChunk piece = sum;
  piece.set_offset(begin);
  piece.set_gradient(sum.gradient().Subcord(
      (begin - sum.offset()) * sizeof(float), (end - begin) * sizeof(float)));
  return piece;
}

}  // namespace

Butterfly::Range Butterfly::Range::Within(Range other) const {
  return {std::max(begin, other.begin), std::min(end, other.end)};
}

Butterfly::Butterfly(absl::Span<const v1::Peer> peers, int rank) {
  AddLevels(peers, rank, 0, static_cast<int>(peers.size()), 0);
  CHECK(!levels_.empty());
}

// The halves take turns in the group's order, and the left one is never the
// smaller. That is what puts each share inside the member's share before.
std::vector<int> Butterfly::AddLevels(absl::Span<const v1::Peer> peers,
                                      int rank, int begin, int end,
                                      int number) {
  if (end - begin == 1) return {begin};
  const int bounds[] = {begin, begin + (end - begin + 1) / 2, end};
  const std::vector<int> halves[] = {
      AddLevels(peers, rank, begin, bounds[1], number + 1),
      AddLevels(peers, rank, bounds[1], end, number + 1)};
  std::vector<int> order(end - begin);
  for (size_t i = 0; i < order.size(); ++i) order[i] = halves[i % 2][i / 2];
  if (rank < begin || rank >= end) return order;

  const auto size_of = [&](int half) {
    return bounds[half + 1] - bounds[half];
  };
  const auto member = [&](int half, int position) {
    Member made = {peers[halves[half][position]],
                   {position, size_of(half)},
                   {2 * position + half, end - begin}};
    made.peer.set_rank(halves[half][position]);
    return made;
  };
  const int own = rank < bounds[1] ? 0 : 1;
  const int other = 1 - own;
  const auto position = static_cast<int>(std::ranges::find(halves[own], rank) -
                                         halves[own].begin());
  const v1::Peer& last = peers[bounds[other + 1] - 1];
  const int first_lane = peers[bounds[other]].first_lane();
  Level& level = levels_.emplace_back(
      number, own == 0, member(own, position),
      Subtrees(
          {first_lane, last.first_lane() + last.lane_count() - first_lane}));
  for (int i = std::max(position - 1, 0);
       i < std::min(position + 2, size_of(other)); ++i) {
    level.partners.push_back(member(other, i));
  }
  return order;
}

Butterfly::Result Butterfly::Start(std::vector<v1::SumChunk> parts, bool split,
                                   Effects& effects) {
  round_ = parts.at(0).round();
  while (!chunks_.empty() && chunks_.begin()->first.first < round_)
    chunks_.erase(chunks_.begin());
  Chunk& chunk = chunks_[{round_, parts[0].chunk()}];
  CHECK(chunk.stage == Chunk::kNotStarted);
  chunk.stage = Chunk::kGoingUp;
  chunk.split = split;
  chunk.size = static_cast<int64_t>(parts[0].gradient().size() / sizeof(float));
  chunk.sums = std::move(parts);
  SendParts(chunk, effects);
  return Advance(chunk, effects);
}

Butterfly::Result Butterfly::Take(v1::PeerMessage message, Effects& effects) {
  const bool is_part = message.has_part();
  v1::SumChunk& piece =
      is_part ? *message.mutable_part() : *message.mutable_sum();
  if (piece.round() < round_) return std::nullopt;
  Chunk& chunk = chunks_[{piece.round(), piece.chunk()}];
  if (chunk.stage == Chunk::kDone) return std::nullopt;
  const std::tuple key = {piece.level(), piece.first_lane(), piece.offset()};
  (is_part ? chunk.parts : chunk.totals).try_emplace(key, std::move(piece));
  return Advance(chunk, effects);
}

Butterfly::Result Butterfly::Advance(Chunk& chunk, Effects& effects) const {
  while (chunk.stage == Chunk::kGoingUp) {
    ABSL_ASSIGN_OR_RETURN(const bool added, AddParts(chunk));
    if (!added) return std::nullopt;
    if (chunk.level + 1 < levels_.size()) {
      ++chunk.level;
      SendParts(chunk, effects);
    } else {
      CHECK_EQ(chunk.sums.size(), 1);
      chunk.stage = Chunk::kGoingDown;
      if (chunk.split) SendTotals(chunk, effects);
    }
  }
  if (chunk.stage != Chunk::kGoingDown) return std::nullopt;
  while (chunk.split) {
    ABSL_ASSIGN_OR_RETURN(const bool joined, JoinTotals(chunk));
    if (!joined) return std::nullopt;
    if (chunk.level == 0) break;
    --chunk.level;
    SendTotals(chunk, effects);
  }
  return std::move(std::exchange(chunk, {.stage = Chunk::kDone}).sums[0]);
}

void Butterfly::SendParts(const Chunk& chunk, Effects& effects) const {
  const Level& level = levels_[chunk.level];
  const Share own = level.own.before;
  for (const Member& partner : level.partners) {
    const Range range = own.Of(chunk.size).Within(partner.after.Of(chunk.size));
    // In the larger half, the last member has no opposite number.
    const int source = std::min(partner.before.position, own.members - 1);
    if (chunk.split ? range.empty() : source != own.position) continue;
    for (const v1::SumChunk& sum : chunk.sums) {
      v1::SumChunk& part = *effects.AddPeerMessage(partner.peer).mutable_part();
      part = chunk.split ? PieceOf(sum, range.begin, range.end) : sum;
      part.set_level(level.number);
      // A group's only sum is the result of an addition.
      effects.to_peers.back().borrows =
          chunk.split && (chunk.level == 0 || chunk.sums.size() > 1);
    }
  }
}

std::vector<int64_t> Butterfly::OffsetsOfParts(const Chunk& chunk) const {
  if (!chunk.split) return {0};
  const Level& level = levels_[chunk.level];
  std::vector<int64_t> offsets;
  for (const Member& partner : level.partners) {
    const Range range =
        level.own.after.Of(chunk.size).Within(partner.before.Of(chunk.size));
    if (!range.empty()) offsets.push_back(range.begin);
  }
  return offsets;
}

absl::StatusOr<bool> Butterfly::AddParts(Chunk& chunk) const {
  const Level& level = levels_[chunk.level];
  const std::vector<int64_t> offsets = OffsetsOfParts(chunk);
  for (const LaneRange lanes : level.subtrees) {
    for (const int64_t offset : offsets) {
      if (!chunk.parts.contains({level.number, lanes.first, offset}))
        return false;
    }
  }

  const Range kept = level.own.after.Of(chunk.size);
  std::vector<v1::SumChunk> left = std::exchange(chunk.sums, {});
  if (chunk.split) {
    for (v1::SumChunk& sum : left) sum = PieceOf(sum, kept.begin, kept.end);
  }
  std::vector<v1::SumChunk> right;
  for (const LaneRange lanes : level.subtrees) {
    // It stays like this if this worker's share is empty.
    v1::SumChunk& part = right.emplace_back();
    absl::Cord joined;
    for (const int64_t offset : offsets) {
      part = std::move(
          chunk.parts.extract({level.number, lanes.first, offset}).mapped());
      joined.Append(part.gradient());
    }
    part.set_round(left[0].round());
    part.set_chunk(left[0].chunk());
    part.set_offset(left[0].offset());
    part.set_first_lane(lanes.first);
    part.set_lane_count(lanes.count);
    part.set_gradient(joined);
  }
  if (!level.is_left) std::swap(left, right);
  for (std::vector<v1::SumChunk>* half : {&left, &right}) {
    for (v1::SumChunk& part : *half) {
      const absl::Status added = PushPart(std::move(part), chunk.sums);
      if (!added.ok())
        return absl::AbortedError(absl::StrCat("a peer ", added.message()));
    }
  }
  return true;
}

void Butterfly::SendTotals(const Chunk& chunk, Effects& effects) const {
  const Level& level = levels_[chunk.level];
  for (const Member& partner : level.partners) {
    const Range range =
        level.own.after.Of(chunk.size).Within(partner.before.Of(chunk.size));
    if (range.empty()) continue;
    v1::SumChunk& piece = *effects.AddPeerMessage(partner.peer).mutable_sum();
    piece = PieceOf(chunk.sums[0], range.begin, range.end);
    piece.set_level(level.number);
  }
}

absl::StatusOr<bool> Butterfly::JoinTotals(Chunk& chunk) const {
  const Level& level = levels_[chunk.level];
  const Range whole = level.own.before.Of(chunk.size);
  v1::SumChunk& total = chunk.sums[0];
  absl::Cord joined;
  bool has_own = false;
  for (const Member& partner : level.partners) {
    const Range range = whole.Within(partner.after.Of(chunk.size));
    if (range.empty()) continue;
    const auto piece = chunk.totals.find({level.number, 0, range.begin});
    if (piece == chunk.totals.end()) return false;
    if (piece->second.gradient().size() !=
        (range.end - range.begin) * sizeof(float))
      return absl::AbortedError("got a sum of the wrong size");
    if (partner.after.position > level.own.after.position &&
        !std::exchange(has_own, true))
      joined.Append(total.gradient());
    joined.Append(piece->second.gradient());
  }
  if (!has_own) joined.Append(total.gradient());
  total.set_offset(whole.begin);
  total.set_gradient(joined);
  return true;
}

}  // namespace lockstep::worker
