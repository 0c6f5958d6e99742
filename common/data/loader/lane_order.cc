#include "common/data/loader/lane_order.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/data/loader/lane_rows.h"

namespace lockstep {

std::vector<int32_t> Shuffled(const Random& random, int32_t count) {
  std::vector<int32_t> order(count);
  // Fisher and Yates's shuffle, building the order as it goes.
  for (int32_t i = 0; i < count; ++i) {
    const uint64_t other = random.Below(i, i + 1);
    order[i] = order[other];
    order[other] = i;
  }
  return order;
}

LaneOrder::LaneOrder(absl::Span<const int64_t> piece_rows, int lanes,
                     v1::Streaming sizes, std::optional<Random> random)
    : lanes_(lanes), sizes_(std::move(sizes)), random_(random) {
  const int64_t total = std::reduce(piece_rows.begin(), piece_rows.end());
  blocks_per_pass_ =
      (LaneShare(total, lanes, 0) + block_rows() - 1) / block_rows();
  int piece = -1;
  int64_t left_in_piece = 0;
  int64_t row = 0;
  for (int strand = 0; strand < strands_per_lane(); ++strand) {
    for (int lane = 0; lane < lanes; ++lane) {
      first_shards_.push_back(shards_.size());
      const int64_t end = row + LaneShare(LaneShare(total, lanes, lane),
                                          strands_per_lane(), strand);
      while (row < end) {
        while (left_in_piece == 0) left_in_piece = piece_rows[++piece];
        const int64_t rows = std::min(left_in_piece, end - row);
        shards_.push_back({piece, lane, row, rows});
        row += rows;
        left_in_piece -= rows;
      }
    }
  }
  first_shards_.push_back(shards_.size());
}

std::vector<int32_t> LaneOrder::Order(Draw draw, int64_t pass, int64_t index,
                                      int32_t count) const {
  if (random_)
    return Shuffled(random_->Fork(pass).Fork(draw).Fork(index), count);
  std::vector<int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<LaneOrder::Visit> LaneOrder::Visits(int lane, int strand,
                                                int64_t pass) const {
  const int index = strand * lanes_ + lane;
  const int first = first_shards_[index];
  std::vector<Visit> visits;
  int64_t begin = 0;
  for (const int i :
       Order(kShards, pass, index, first_shards_[index + 1] - first)) {
    visits.push_back({first + i, begin, begin + shards_[first + i].rows});
    begin = visits.back().end;
  }
  return visits;
}

std::vector<LaneOrder::Extent> LaneOrder::Extents(int lane, int64_t pass,
                                                  int64_t block) const {
  const int64_t chunk = sizes_.chunk_rows();
  std::vector<Extent> extents;
  for (int strand = 0; strand < strands_per_lane(); ++strand) {
    for (const Visit& visit : Visits(lane, strand, pass)) {
      int64_t at = std::max(block * slice_rows(), visit.begin) - visit.begin;
      const int64_t end =
          std::min((block + 1) * slice_rows(), visit.end) - visit.begin;
      if (at >= end) continue;
      // The rows that fill no chunk come last.
      const Shard& shard = shards_[visit.shard];
      const int64_t chunks = shard.rows / chunk;
      while (at < end) {
        const int64_t rows = std::min(chunk - at % chunk, end - at);
        const int64_t stored = random_ && at / chunk < chunks
                                   ? random_->Fork(pass)
                                         .Fork(kChunks)
                                         .Fork(visit.shard)
                                         .Permute(at / chunk, chunks)
                                   : at / chunk;
        extents.push_back(
            {visit.shard, shard.first_row + stored * chunk + at % chunk, rows});
        at += rows;
      }
    }
  }
  return extents;
}

std::vector<int32_t> LaneOrder::RowSlots(int lane, int64_t pass, int64_t block,
                                         int32_t rows) const {
  return Order(kRows, pass, block * lanes_ + lane, rows);
}

}  // namespace lockstep
