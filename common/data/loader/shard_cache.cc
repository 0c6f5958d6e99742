#include "common/data/loader/shard_cache.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"

namespace lockstep {

ShardCache::ShardCache(const LaneOrder& order, bool validation,
                       int64_t row_width, std::string folder)
    : order_(order),
      validation_(validation),
      row_width_(row_width),
      cache_(std::move(folder)) {}

absl::Status ShardCache::Fill(int piece, LaneRange held, PackedReader& reader,
                              const Interrupted& interrupted) {
  const std::vector<LaneOrder::Shard>& shards = order_.shards();
  const auto own =
      std::ranges::equal_range(shards, piece, {}, &LaneOrder::Shard::piece);
  const int first = own.begin() - shards.begin();
  const int end = own.end() - shards.begin();

  // One for each shard of the piece. It is empty if the shard is not wanted.
  std::vector<std::optional<DiskCache::Draft>> drafts(end - first);
  for (int shard = first; shard < end; ++shard) {
    const int lane = shards[shard].lane;
    if (lane < held.first || lane >= held.end() || Has(shard)) continue;
    ABSL_ASSIGN_OR_RETURN(DiskCache::Draft draft,
                          cache_.Reserve(Bytes(shards[shard].rows)));
    drafts[shard - first].emplace(std::move(draft));
  }

  // The reader packs a batch of rows into `buffer`, at the addresses that
  // `destination` gives it, and then calls `flush`. The rows come in order, so
  // the shards do too.
  int shard = first;
  int64_t row = shards[first].first_row;
  std::vector<float> buffer(reader.max_rows() * row_width_);
  float* unused = buffer.data();
  std::vector<LaneOrder::Extent> buffered;
  const auto destination = [&](bool validation) -> float* {
    if (validation != validation_ || shard == end) return nullptr;
    float* packed = nullptr;
    if (drafts[shard - first]) {
      if (buffered.empty() || buffered.back().shard != shard)
        buffered.push_back({shard, row, 0});
      ++buffered.back().rows;
      packed = std::exchange(unused, unused + row_width_);
    }
    if (++row == shards[shard].first_row + shards[shard].rows) ++shard;
    return packed;
  };
  const auto flush = [&]() -> absl::Status {
    unused = buffer.data();
    const char* bytes = reinterpret_cast<const char*>(unused);
    for (const LaneOrder::Extent& extent : std::exchange(buffered, {})) {
      ABSL_RETURN_IF_ERROR(drafts[extent.shard - first]->Write(
          OffsetOf(extent), std::string_view(bytes, Bytes(extent.rows))));
      bytes += Bytes(extent.rows);
    }
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(reader.Read(piece, interrupted, destination, flush));

  // Only now has the piece's checksum shown that the rows are the right ones.
  for (int i = 0; i < std::ssize(drafts); ++i) {
    if (drafts[i]) std::move(*drafts[i]).Commit(first + i);
  }
  return absl::OkStatus();
}

absl::Status ShardCache::Read(const LaneOrder::Extent& extent,
                              float* rows) const {
  return cache_.Read(extent.shard, OffsetOf(extent), Bytes(extent.rows), rows);
}

void ShardCache::Trim(int64_t bytes, const absl::flat_hash_set<int>& needed) {
  // Every pass needs every shard, so an old one is due as soon as any other.
  // Evicting the oldest would lose each shard before its next use.
  cache_.Trim(
      {.bytes = bytes}, DiskCache::Evict::kNewestFirst,
      absl::flat_hash_set<DiskCache::Key>(needed.begin(), needed.end()));
}

}  // namespace lockstep
