// The order in which each lane gets its streamed rows. It is only arithmetic on
// row counts, and reads nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "common/base/random.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The numbers below `count`, in a random order.
std::vector<int32_t> Shuffled(const Random& random, int32_t count);

// Streaming cannot shuffle all rows at once, so it shuffles at several levels:
//
// - The rows, numbered as the files have them, are cut into equal runs called
//   strands, which go to the lanes in turn.
// - A shard is the part of one piece that lies in one strand. In each pass, a
//   strand visits its shards in a random order.
// - A shard is cut into chunks, which it gives in a random order.
// - A lane's block takes the next slice of rows from each of its strands, and
//   shuffles those rows.
//
// So every step draws evenly on the whole data set, even if that is sorted, and
// any block can be made without those before it. Immutable, and so thread-safe.
class LaneOrder {
 public:
  struct Shard {
    int piece = 0;
    int lane = 0;
    int64_t first_row = 0;
    int64_t rows = 0;
  };

  // A shard, and which of its strand's rows it gives in one pass.
  struct Visit {
    int shard = 0;
    int64_t begin = 0;
    int64_t end = 0;
  };

  // Consecutive rows of one shard.
  struct Extent {
    int shard = 0;
    int64_t first_row = 0;
    int64_t rows = 0;
  };

  // Without `random`, nothing is shuffled.
  LaneOrder(absl::Span<const int64_t> piece_rows, int lanes,
            v1::Streaming sizes, std::optional<Random> random);

  // In the order of their rows.
  const std::vector<Shard>& shards() const { return shards_; }
  int strands_per_lane() const { return sizes_.strands_per_lane(); }
  int64_t slice_rows() const { return sizes_.slice_rows(); }
  // The rows of one lane's block. Its last block may be short or empty.
  int64_t block_rows() const { return strands_per_lane() * slice_rows(); }
  int64_t blocks_per_pass() const { return blocks_per_pass_; }

  // The shards of a strand, in their order for that pass.
  std::vector<Visit> Visits(int lane, int strand, int64_t pass) const;

  // The rows of a lane's block.
  std::vector<Extent> Extents(int lane, int64_t pass, int64_t block) const;
  // Where in the block each of those `rows` goes.
  std::vector<int32_t> RowSlots(int lane, int64_t pass, int64_t block,
                                int32_t rows) const;

 private:
  enum Draw { kShards, kChunks, kRows };

  std::vector<int32_t> Order(Draw draw, int64_t pass, int64_t index,
                             int32_t count) const;

  const int lanes_;
  const v1::Streaming sizes_;
  const std::optional<Random> random_;
  std::vector<Shard> shards_;
  // Each strand's first shard, at strand * lanes + lane. The last entry is the
  // number of shards.
  std::vector<int> first_shards_;
  int64_t blocks_per_pass_ = 0;
};

}  // namespace lockstep
