// Makes the blocks of streamed rows that a LaneOrder describes. It decodes
// pieces into a ShardCache as they fall due, and gathers each block from there.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "common/base/pages.h"
#include "common/data/loader/shard_cache.h"

namespace lockstep {

// The packed rows of each held lane, in order. There may be room for more.
using RowBlock = std::vector<FloatPages>;

// It also decides what the cache keeps. RowBlock numbers run on from one pass
// to the next. Not thread-safe, though it works on several threads of its own.
class BlockMaker {
 public:
  struct Options {
    LaneRange held;
    int64_t passes = 1;
    // The cache is trimmed to this size, but always keeps the shards that are
    // due in the next block or right after it.
    int64_t cache_bytes = 0;
    // As in ReadOptions.
    int threads = 1;
    int background_threads = 1;
    std::function<std::unique_ptr<PackedReader>()> new_reader;
  };

  // The order and the cache must outlive it.
  BlockMaker(const LaneOrder& order, ShardCache& cache, Options options);

  const LaneOrder& order() const { return order_; }
  int64_t blocks() const { return options_.passes * order_.blocks_per_pass(); }

  // Reuses the memory of `block`. Fails if a file cannot be read or has
  // changed.
  absl::Status Make(int64_t number, bool is_awaited,
                    const Interrupted& interrupted, RowBlock& block);

  // The shards that follow the last block's are decoded a few at a time, so
  // that no block has to wait for all its strands at once.
  bool CanReadAhead() const { return !upcoming_.empty(); }
  absl::Status ReadAhead(const Interrupted& interrupted);

 private:
  absl::Status Decode(const std::vector<int>& shards, int threads,
                      const Interrupted& interrupted);
  absl::Status Assemble(int lane, int64_t number,
                        const std::vector<LaneOrder::Extent>& extents,
                        FloatPages& rows) const;
  void LookAhead(int64_t next);

  const LaneOrder& order_;
  ShardCache& cache_;
  const Options options_;
  std::vector<std::unique_ptr<PackedReader>> readers_;  // For each thread.
  std::vector<int> upcoming_;  // Shards. The last is due first.
};

}  // namespace lockstep
