#include "common/data/storage/disk_cache.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "common/base/digest.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

// File systems limit a file's length, holes included.
constexpr int64_t kSharedFileBytes = int64_t{1} << 39;

}  // namespace

DiskCache::Key DiskCache::KeyOf(std::string_view text) {
  Key key = 0;
  CHECK(absl::SimpleHexAtoi(Digest(text), &key));
  return key;
}

DiskCache::Draft::~Draft() {
  if (!cache_) return;
  const std::lock_guard lock(cache_->mutex_);
  cache_->ReleaseLocked(extent_);
}

absl::Status DiskCache::Draft::Write(int64_t offset,
                                     std::string_view bytes) const {
  CHECK(cache_ && offset >= 0 && offset + std::ssize(bytes) <= extent_.bytes);
  return extent_.file->Write(extent_.offset + offset, bytes);
}

void DiskCache::Draft::Commit(Key key) && {
  CHECK(cache_);
  DiskCache& cache = *std::exchange(cache_, nullptr);
  const std::lock_guard lock(cache.mutex_);
  cache.AddLocked(key, extent_);
}

bool DiskCache::Contains(Key key) const {
  const std::lock_guard lock(mutex_);
  return entries_.contains(key);
}

bool DiskCache::HasRoom(int64_t bytes, Limit limit) const {
  const std::lock_guard lock(mutex_);
  return bytes_ + bytes <= limit.bytes && std::ssize(entries_) < limit.entries;
}

absl::StatusOr<DiskCache::Draft> DiskCache::Reserve(int64_t bytes) {
  Extent extent;
  {
    const std::lock_guard lock(mutex_);
    if (const auto free = free_extents_.find(bytes);
        free != free_extents_.end() && !free->second.empty()) {
      extent = free->second.back();
      free->second.pop_back();
    } else {
      if (shared_files_.empty() || shared_end_ >= kSharedFileBytes) {
        ABSL_ASSIGN_OR_RETURN(auto file, ScratchFile::Create(folder_));
        shared_files_.push_back(std::move(file));
        shared_end_ = 0;
      }
      extent = {shared_files_.back().get(), shared_end_, bytes};
      shared_end_ += bytes;
    }
  }
  return Draft(*this, extent);
}

absl::Status DiskCache::Read(Key key, int64_t offset, int64_t size,
                             void* out) const {
  Extent extent;
  {
    const std::lock_guard lock(mutex_);
    const auto entry = entries_.find(key);
    CHECK(entry != entries_.end());
    extent = entry->second.extent;
  }
  CHECK(extent.file && offset >= 0 && offset + size <= extent.bytes);
  return extent.file->Read(extent.offset + offset, size, out);
}

absl::StatusOr<std::shared_ptr<const ScratchFile>> DiskCache::GetOrFill(
    Key key, Limit limit, absl::FunctionRef<absl::Status(ScratchFile&)> fill) {
  std::shared_ptr<OwnFile> own;
  {
    const std::lock_guard lock(mutex_);
    own =
        own_files_.try_emplace(key, std::make_shared<OwnFile>()).first->second;
  }
  const std::lock_guard filling(own->filling);
  if (own->file) return own->file;
  ABSL_ASSIGN_OR_RETURN(auto file, ScratchFile::Create(folder_));
  ABSL_RETURN_IF_ERROR(fill(*file));
  own->file = std::move(file);

  const std::lock_guard lock(mutex_);
  AddLocked(key, {.bytes = LengthOf(*own->file)});
  TrimLocked(limit, Evict::kOldestFirst, /*pinned=*/{key});
  return own->file;
}

void DiskCache::Erase(Key key) {
  const std::lock_guard lock(mutex_);
  EraseLocked(key);
}

void DiskCache::Trim(Limit limit, Evict order,
                     const absl::flat_hash_set<Key>& pinned) {
  const std::lock_guard lock(mutex_);
  TrimLocked(limit, order, pinned);
}

void DiskCache::AddLocked(Key key, Extent extent) {
  const bool added =
      entries_.try_emplace(key, Entry{extent, next_sequence_++}).second;
  CHECK(added) << "the cache already has this key";
  bytes_ += extent.bytes;
}

void DiskCache::EraseLocked(Key key) {
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return;
  const Extent extent = entry->second.extent;
  entries_.erase(entry);
  bytes_ -= extent.bytes;
  if (extent.file) {
    ReleaseLocked(extent);
  } else {
    own_files_.erase(key);
  }
}

void DiskCache::ReleaseLocked(Extent extent) {
  extent.file->Discard(extent.offset, extent.bytes);
  free_extents_[extent.bytes].push_back(extent);
}

void DiskCache::TrimLocked(Limit limit, Evict order,
                           const absl::flat_hash_set<Key>& pinned) {
  const auto fits = [&] {
    return bytes_ <= limit.bytes && std::ssize(entries_) <= limit.entries;
  };
  if (fits()) return;
  std::vector<std::pair<int64_t, Key>> victims;
  for (const auto& [key, entry] : entries_) {
    if (!pinned.contains(key)) victims.emplace_back(entry.sequence, key);
  }
  std::ranges::sort(victims);
  switch (order) {
    case Evict::kOldestFirst:
      break;
    case Evict::kNewestFirst:
      std::ranges::reverse(victims);
      break;
  }
  for (const auto& [sequence, key] : victims) {
    if (fits()) return;
    EraseLocked(key);
  }
}

int64_t LengthOf(const ScratchFile& file) {
  struct stat status = {};
  return fstat(file.descriptor(), &status) == 0 ? status.st_size : 0;
}

}  // namespace lockstep
