#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "common/data/loader/shard_cache.h"

namespace lockstep::worker {

// The packed rows of each held lane, in order.
using Block = std::vector<std::vector<float>>;

// Makes the blocks of some lanes, and decides what their cache holds. Blocks
// are numbered on through the passes. Not thread-safe.
class BlockMaker {
 public:
  struct Options {
    LaneRange held;
    int64_t passes = 1;
    // For shards that are not due in the next block or right after it.
    int64_t cache_bytes = 0;
    int threads = 1;
    std::function<std::unique_ptr<PackedReader>()> new_reader;
  };

  // The order and the cache must outlive it.
  BlockMaker(const LaneOrder& order, ShardCache& cache, Options options);

  const LaneOrder& order() const { return order_; }
  int64_t blocks() const { return options_.passes * order_.blocks_per_pass(); }

  absl::Status Make(int64_t number, const Interrupted& interrupted,
                    Block& block);

  // The shards that follow the last block's are decoded a few at a time, so
  // that no block has to wait for all its strands at once.
  bool CanReadAhead() const { return !upcoming_.empty(); }
  absl::Status ReadAhead(const Interrupted& interrupted);

 private:
  absl::Status Decode(const std::vector<int>& shards,
                      const Interrupted& interrupted);
  absl::Status Assemble(int lane, int64_t number,
                        const std::vector<LaneOrder::Extent>& extents,
                        std::vector<float>& rows) const;
  void LookAhead(int64_t next);

  const LaneOrder& order_;
  ShardCache& cache_;
  const Options options_;
  std::vector<std::unique_ptr<PackedReader>> readers_;  // For each thread.
  std::vector<int> upcoming_;  // Shards, of which the last is due first.
};

}  // namespace lockstep::worker
