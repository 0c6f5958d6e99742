#include "common/data/loader/block_maker.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/short_copy.h"

namespace lockstep {

BlockMaker::BlockMaker(const LaneOrder& order, ShardCache& cache,
                       Options options)
    : order_(order),
      cache_(cache),
      options_(std::move(options)),
      readers_(options_.threads) {
  for (int shard = 0; shard < std::ssize(order.shards()); ++shard) {
    const int lane = order.shards()[shard].lane;
    if (lane < options_.held.first || lane >= options_.held.end())
      cache.Drop(shard);
  }
}

absl::Status BlockMaker::Make(int64_t number, bool is_awaited,
                              const Interrupted& interrupted, RowBlock& block) {
  const LaneRange held = options_.held;
  std::vector<std::vector<LaneOrder::Extent>> extents;
  std::vector<int> shards;
  for (int lane = held.first; lane < held.end(); ++lane) {
    extents.push_back(order_.Extents(lane, number / order_.blocks_per_pass(),
                                     number % order_.blocks_per_pass()));
    for (const LaneOrder::Extent& extent : extents.back())
      shards.push_back(extent.shard);
  }
  const int threads =
      is_awaited ? options_.threads : options_.background_threads;
  ABSL_RETURN_IF_ERROR(Decode(shards, threads, interrupted));
  block.resize(held.count);
  ABSL_RETURN_IF_ERROR(ForEachInParallel(
      held.count, threads, interrupted,
      [&](int64_t i, int /*thread*/, const Interrupted& stop) {
        return stop() ? absl::CancelledError()
                      : Assemble(held.first + i, number, extents[i], block[i]);
      }));
  LookAhead(number + 1);
  return absl::OkStatus();
}

absl::Status BlockMaker::Decode(const std::vector<int>& shards, int threads,
                                const Interrupted& interrupted) {
  std::set<int> missing;
  for (const int shard : shards) {
    if (!cache_.Has(shard)) missing.insert(order_.shards()[shard].piece);
  }
  const std::vector<int> pieces(missing.begin(), missing.end());
  return ForEachInParallel(pieces.size(), threads, interrupted,
                           [&](int64_t i, int thread, const Interrupted& stop) {
                             if (!readers_[thread])
                               readers_[thread] = options_.new_reader();
                             return cache_.Fill(pieces[i], options_.held,
                                                *readers_[thread], stop);
                           });
}

absl::Status BlockMaker::Assemble(int lane, int64_t number,
                                  const std::vector<LaneOrder::Extent>& extents,
                                  FloatPages& rows) const {
  const int64_t width = cache_.row_width();
  int32_t count = 0;
  for (const LaneOrder::Extent& extent : extents) count += extent.rows;
  if (std::ssize(rows) < count * width) rows = FloatPages(count * width);
  const std::vector<int32_t> slots =
      order_.RowSlots(lane, number / order_.blocks_per_pass(),
                      number % order_.blocks_per_pass(), count);
  auto slot = slots.begin();
  std::vector<float> chunk;
  for (const LaneOrder::Extent& extent : extents) {
    chunk.resize(extent.rows * width);
    ABSL_RETURN_IF_ERROR(cache_.Read(extent, chunk.data()));
    for (int64_t row = 0; row < extent.rows; ++row)
      CopyFewFloats(&chunk[row * width], width, &rows[*slot++ * width]);
  }
  return absl::OkStatus();
}

// Lists the shards that are due in block `next` and right after it, and lets
// the cache drop the others.
void BlockMaker::LookAhead(int64_t next) {
  // Rows are counted from the start of the last block's pass, so `begin` may
  // lie past the end of that pass.
  const int64_t pass = (next - 1) / order_.blocks_per_pass();
  const int64_t begin =
      (next - pass * order_.blocks_per_pass()) * order_.slice_rows();
  const bool last_pass = pass + 1 >= options_.passes;
  std::vector<std::pair<int64_t, int>> due;
  for (int lane = options_.held.first; lane < options_.held.end(); ++lane) {
    for (int strand = 0; strand < order_.strands_per_lane(); ++strand) {
      std::vector<LaneOrder::Visit> visits = order_.Visits(lane, strand, pass);
      if (!last_pass) {
        const int64_t later = order_.blocks_per_pass() * order_.slice_rows();
        for (const LaneOrder::Visit& visit :
             order_.Visits(lane, strand, pass + 1)) {
          visits.push_back(
              {visit.shard, later + visit.begin, later + visit.end});
        }
      }
      for (const LaneOrder::Visit& visit : visits) {
        if (visit.end > begin) {
          due.emplace_back(visit.begin, visit.shard);
        } else if (last_pass) {
          cache_.Drop(visit.shard);
        }
        if (visit.begin >= begin + order_.slice_rows()) break;
      }
    }
  }
  std::ranges::sort(due, std::greater());
  upcoming_.clear();
  for (const auto& [row, shard] : due) upcoming_.push_back(shard);
  cache_.Trim(options_.cache_bytes, {upcoming_.begin(), upcoming_.end()});
}

absl::Status BlockMaker::ReadAhead(const Interrupted& interrupted) {
  const int threads = options_.background_threads;
  std::vector<int> shards;
  for (; !upcoming_.empty() && std::ssize(shards) < threads;
       upcoming_.pop_back()) {
    if (!cache_.Has(upcoming_.back())) shards.push_back(upcoming_.back());
  }
  return Decode(shards, threads, interrupted);
}

}  // namespace lockstep
