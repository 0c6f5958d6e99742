// The one implementation behind everything that a worker keeps in its
// --cache-dir: decoded rows (loader/shard_cache.h), the unpacked text of
// compressed files (Storage::OpenCached) and an encoder's vectors
// (common/encoder/vector_cache.h). Each of the three has its own DiskCache, and
// so its own --cache-size.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/numeric/int128.h"
#include "absl/status/statusor.h"
#include "common/files/scratch_file.h"

namespace lockstep {

// Maps keys to bytes on a disk. Its files have no names, so processes can share
// a folder and nothing outlasts them, even after a kill.
//
// An entry whose size is known in advance is a range of a shared sparse file,
// so there can be millions. One of unknown size gets a file of its own.
//
// Thread-safe, except that an entry must not be removed during a Read() of it.
// No lock that other keys need is held while bytes are read or written. A full
// or broken disk is ResourceExhausted.
class DiskCache {
  // A range of a shared file. For an entry with its own file, `file` is null.
  struct Extent {
    const ScratchFile* file = nullptr;
    int64_t offset = 0;
    int64_t bytes = 0;
  };

 public:
  // A number, or the result of KeyOf().
  using Key = absl::uint128;
  static Key KeyOf(std::string_view text);

  struct Limit {
    int64_t bytes = INT64_MAX;
    int64_t entries = INT64_MAX;
  };
  // By the time at which the entries were added. Reading one does not count.
  enum class Evict { kOldestFirst, kNewestFirst };

  // An entry that is still being written, and that no reader can see yet.
  // Destroying it before Commit() gives its space back. It must not outlive its
  // cache.
  class Draft {
   public:
    Draft(Draft&& other) noexcept
        : cache_(std::exchange(other.cache_, nullptr)),
          extent_(other.extent_) {}
    ~Draft();

    // `offset` counts from the start of the entry.
    absl::Status Write(int64_t offset, std::string_view bytes) const;
    // Adds it to the cache, which must not have `key` yet.
    void Commit(Key key) &&;

   private:
    friend class DiskCache;
    Draft(DiskCache& cache, Extent extent) : cache_(&cache), extent_(extent) {}

    DiskCache* cache_;
    Extent extent_;
  };

  // Does not touch `folder` until the first entry needs it.
  explicit DiskCache(std::string folder) : folder_(std::move(folder)) {}

  bool Contains(Key key) const;
  // Whether one more entry of that size would leave the cache within `limit`.
  bool HasRoom(int64_t bytes, Limit limit) const;

  // Starts an entry of `bytes` bytes. Only those that are written take space.
  absl::StatusOr<Draft> Reserve(int64_t bytes);
  // Copies a range of an entry that a Draft has committed.
  absl::Status Read(Key key, int64_t offset, int64_t size, void* out) const;

  // Returns the file that the cache has for `key`, or else a new one that
  // `fill` has written. Callers with the same key wait for one `fill`, and the
  // next of them tries again if it fails. Older entries then make way as far as
  // `limit` asks, but the new one stays whatever its size. A returned file
  // remains readable after its entry is removed.
  absl::StatusOr<std::shared_ptr<const ScratchFile>> GetOrFill(
      Key key, Limit limit, absl::FunctionRef<absl::Status(ScratchFile&)> fill);

  // Does nothing if there is no such entry.
  void Erase(Key key);
  // Removes entries until the cache is within `limit`, or only `pinned` ones
  // are left.
  void Trim(Limit limit, Evict order, const absl::flat_hash_set<Key>& pinned);

 private:
  struct Entry {
    Extent extent;
    int64_t sequence = 0;  // Rises with each entry that is added.
  };
  struct OwnFile {
    std::mutex filling;  // Guards `file`. It is taken before `mutex_`.
    std::shared_ptr<const ScratchFile> file;
  };

  // These four need `mutex_` to be held.
  void AddLocked(Key key, Extent extent);
  void EraseLocked(Key key);
  void ReleaseLocked(Extent extent);
  void TrimLocked(Limit limit, Evict order,
                  const absl::flat_hash_set<Key>& pinned);

  const std::string folder_;

  mutable std::mutex mutex_;  // Guards the rest.
  absl::flat_hash_map<Key, Entry> entries_;
  int64_t bytes_ = 0;
  int64_t next_sequence_ = 0;
  // It also has those that are being filled, and so are not in `entries_` yet.
  absl::flat_hash_map<Key, std::shared_ptr<OwnFile>> own_files_;
  std::vector<std::unique_ptr<ScratchFile>> shared_files_;
  int64_t shared_end_ = 0;  // Where the unused part of the last of them starts.
  // Released ranges, by their size. Some file systems cannot punch holes. On
  // those, an entry that is evicted and added again in every pass would
  // otherwise take new space each time.
  absl::flat_hash_map<int64_t, std::vector<Extent>> free_extents_;
};

// The offset of the end of the file, so holes count too.
int64_t LengthOf(const ScratchFile& file);

}  // namespace lockstep
