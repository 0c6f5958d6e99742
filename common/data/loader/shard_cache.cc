#include "common/data/loader/shard_cache.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/status/status_macros.h"

namespace lockstep::worker {
namespace {

// File systems limit a file's length, holes included.
constexpr int64_t kFileBytes = int64_t{1} << 39;

}  // namespace

ShardCache::ShardCache(const LaneOrder& order, bool validation,
                       int64_t row_width, std::string folder)
    : order_(order),
      validation_(validation),
      row_width_(row_width),
      folder_(std::move(folder)),
      present_(order.shards().size()) {}

absl::StatusOr<std::pair<const ScratchFile*, int64_t>> ShardCache::Locate(
    int shard, int64_t row) {
  const int64_t index = Bytes(order_.shards()[shard].first_row) / kFileBytes;
  const std::lock_guard lock(mutex_);
  std::unique_ptr<ScratchFile>& file = files_[index];
  if (!file) {
    ABSL_ASSIGN_OR_RETURN(file, ScratchFile::Create(folder_));
  }
  return std::pair(file.get(), Bytes(row) - index * kFileBytes);
}

absl::Status ShardCache::Fill(int piece, LaneRange held, PackedReader& reader,
                              const Interrupted& interrupted) {
  const std::vector<LaneOrder::Shard>& shards = order_.shards();
  const auto own =
      std::ranges::equal_range(shards, piece, {}, &LaneOrder::Shard::piece);
  const int first = own.begin() - shards.begin();
  const int end = own.end() - shards.begin();
  const auto is_wanted = [&](int shard) {
    return !Has(shard) && shards[shard].lane >= held.first &&
           shards[shard].lane < held.end();
  };

  int shard = first;
  int64_t row = shards[first].first_row;
  std::vector<float> buffer(reader.max_rows() * row_width_);
  float* free = buffer.data();
  std::vector<LaneOrder::Extent> buffered;
  const auto place = [&](bool validation) -> float* {
    if (validation != validation_ || shard == end) return nullptr;
    float* packed = nullptr;
    if (is_wanted(shard)) {
      if (buffered.empty() || buffered.back().shard != shard)
        buffered.push_back({shard, row, 0});
      ++buffered.back().rows;
      packed = std::exchange(free, free + row_width_);
    }
    if (++row == shards[shard].first_row + shards[shard].rows) ++shard;
    return packed;
  };
  const auto write = [&]() -> absl::Status {
    free = buffer.data();
    const char* bytes = reinterpret_cast<const char*>(free);
    for (const LaneOrder::Extent& extent : std::exchange(buffered, {})) {
      ABSL_ASSIGN_OR_RETURN(const auto at,
                            Locate(extent.shard, extent.first_row));
      ABSL_RETURN_IF_ERROR(at.first->Write(
          at.second, std::string_view(bytes, Bytes(extent.rows))));
      bytes += Bytes(extent.rows);
    }
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(reader.Read(piece, interrupted, place, write));

  const std::lock_guard lock(mutex_);
  for (shard = first; shard < end; ++shard) {
    if (!is_wanted(shard)) continue;
    present_[shard] = 1;
    filled_.push_back(shard);
    bytes_ += Bytes(shards[shard].rows);
  }
  return absl::OkStatus();
}

absl::Status ShardCache::Read(const LaneOrder::Extent& extent, float* rows) {
  ABSL_ASSIGN_OR_RETURN(const auto at, Locate(extent.shard, extent.first_row));
  return at.first->Read(at.second, Bytes(extent.rows), rows);
}

void ShardCache::Drop(int shard) {
  if (std::exchange(present_[shard], 0) == 0) return;
  const LaneOrder::Shard& dropped = order_.shards()[shard];
  const auto [file, offset] = *Locate(shard, dropped.first_row);
  file->Discard(offset, Bytes(dropped.rows));
  bytes_ -= Bytes(dropped.rows);
}

void ShardCache::Trim(int64_t bytes, const absl::flat_hash_set<int>& needed) {
  for (const int shard : filled_ | std::views::reverse) {
    if (bytes_ > bytes && !needed.contains(shard)) Drop(shard);
  }
  std::erase_if(filled_, [this](int shard) { return !Has(shard); });
}

}  // namespace lockstep::worker
