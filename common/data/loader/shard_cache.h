#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "common/base/lanes.h"
#include "common/data/loader/lane_order.h"
#include "common/data/pieces/packed_reader.h"

namespace lockstep::worker {

// Decoded shards, in the cache folder. A row group can only be decoded from its
// start, and a lane takes from many at once, so what is not due yet waits here.
// What it holds changes the speed of a run, and never its rows.
//
// Fill() for different pieces and Read() may run at once; the rest may not.
class ShardCache {
 public:
  // For the rows that are for `validation`, or else the others. The order must
  // outlive it.
  ShardCache(const LaneOrder& order, bool validation, int64_t row_width,
             std::string folder);

  int64_t row_width() const { return row_width_; }
  bool Has(int shard) const { return present_[shard] != 0; }

  // Reads the piece, and keeps those of its shards that belong to `held`.
  absl::Status Fill(int piece, LaneRange held, PackedReader& reader,
                    const Interrupted& interrupted);
  absl::Status Read(const LaneOrder::Extent& extent, float* rows);

  void Drop(int shard);
  // Drops shards that are not `needed` until it holds at most `bytes`. The
  // newest go first: passes repeat, so the oldest are as soon due as any.
  void Trim(int64_t bytes, const absl::flat_hash_set<int>& needed);

 private:
  int64_t Bytes(int64_t rows) const {
    return rows * row_width_ * sizeof(float);
  }
  // The file that has the shard, and where in it `row` lies.
  absl::StatusOr<std::pair<const ScratchFile*, int64_t>> Locate(int shard,
                                                                int64_t row);

  const LaneOrder& order_;
  const bool validation_;
  const int64_t row_width_;
  const std::string folder_;
  std::vector<char> present_;

  std::mutex mutex_;
  std::map<int64_t, std::unique_ptr<ScratchFile>> files_;
  std::vector<int> filled_;  // From old to new, with some that are dropped.
  int64_t bytes_ = 0;
};

}  // namespace lockstep::worker
