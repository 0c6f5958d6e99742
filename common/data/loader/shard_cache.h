// Keeps decoded rows on the disk until the streaming loader needs them. A row
// group can only be decoded from its start, and a lane takes rows from many row
// groups at once, so the rows that are not due yet wait here. What the cache
// holds changes the speed of a run, and never its rows.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "common/base/lanes.h"
#include "common/data/loader/lane_order.h"
#include "common/data/pieces/packed_reader.h"
#include "common/data/storage/disk_cache.h"

namespace lockstep {

// Has one entry of packed rows for each shard of a LaneOrder.
//
// Has(), Read() and Fill() for different pieces may run on several threads at
// once. Drop() and Trim() must run alone.
class ShardCache {
 public:
  // It keeps the validation rows if `validation` is set, and otherwise the
  // training rows. `order` must outlive it.
  ShardCache(const LaneOrder& order, bool validation, int64_t row_width,
             std::string folder);

  int64_t row_width() const { return row_width_; }
  bool Has(int shard) const { return cache_.Contains(shard); }

  // Decodes the piece, and adds those of its shards that belong to the `held`
  // lanes. If it fails, it adds none.
  absl::Status Fill(int piece, LaneRange held, PackedReader& reader,
                    const Interrupted& interrupted);
  // Copies rows of a shard that it has.
  absl::Status Read(const LaneOrder::Extent& extent, float* rows) const;

  void Drop(int shard) { cache_.Erase(shard); }
  // Drops shards that are not `needed` until it holds at most `bytes`.
  void Trim(int64_t bytes, const absl::flat_hash_set<int>& needed);

 private:
  int64_t Bytes(int64_t rows) const {
    return rows * row_width_ * sizeof(float);
  }
  // Where the rows start within the entry of their shard.
  int64_t OffsetOf(const LaneOrder::Extent& extent) const {
    return Bytes(extent.first_row - order_.shards()[extent.shard].first_row);
  }

  const LaneOrder& order_;
  const bool validation_;
  const int64_t row_width_;
  DiskCache cache_;
};

}  // namespace lockstep
