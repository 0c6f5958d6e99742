#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "common/base/random.h"
#include "proto/plan.pb.h"

namespace lockstep::worker {

// The numbers below `count`, in a random order.
std::vector<int32_t> Shuffled(const Random& random, int32_t count);

// The order in which each lane gets its streamed rows. It reads nothing.
//
// The rows, numbered as the files have them, are cut into equal strands, which
// go to the lanes in turn. A shard is what a strand has of one piece. In each
// pass a strand visits its shards in a random order, and each shard's chunks in
// a random order. A lane's block takes the next slice of each of its strands,
// and shuffles those rows. So every step draws evenly on the whole data set,
// even if that is sorted, and any block can be made without those before it.
class LaneOrder {
 public:
  struct Shard {
    int piece = 0;
    int lane = 0;
    int64_t first_row = 0;
    int64_t rows = 0;
  };

  // A shard, and the places that it takes in its strand's order.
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
  // Of one lane, whose last block may be short or empty.
  int64_t block_rows() const { return strands_per_lane() * slice_rows(); }
  int64_t blocks_per_pass() const { return blocks_per_pass_; }

  std::vector<Visit> Visits(int lane, int strand, int64_t pass) const;

  // The rows of a block, and the place in it of each of them.
  std::vector<Extent> Extents(int lane, int64_t pass, int64_t block) const;
  std::vector<int32_t> Places(int lane, int64_t pass, int64_t block,
                              int32_t rows) const;

 private:
  enum Draw { kShards, kChunks, kRows };

  std::vector<int32_t> Order(Draw draw, int64_t pass, int64_t index,
                             int32_t count) const;

  const int lanes_;
  const v1::Streaming sizes_;
  const std::optional<Random> random_;
  std::vector<Shard> shards_;
  // Of each strand, by strand * lanes + lane, and then their number.
  std::vector<int> first_shards_;
  int64_t blocks_per_pass_ = 0;
};

}  // namespace lockstep::worker
