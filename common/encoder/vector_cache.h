// The text encoder as a worker uses it: with its results kept on the disk, so
// that a worker which takes over more lanes encodes only the texts that are new
// to it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "common/data/storage/disk_cache.h"
#include "common/data/storage/storage.h"
#include "common/encoder/sentence_encoder.h"

namespace lockstep {

// Thread-safe, though only one call of Encode() runs at a time.
class VectorCache final : public TextVectors {
 public:
  // Fetches the encoder's file from the coordinator, which is Aborted if it
  // fails. The cache keeps vectors until they take `bytes`, and then no more.
  static absl::StatusOr<std::unique_ptr<VectorCache>> Open(
      const Storage::Options& storage, int threads, int64_t bytes,
      const Interrupted& interrupted);

  absl::Status Encode(absl::Span<const std::string> texts,
                      absl::Span<float* const> vectors,
                      const Interrupted& interrupted) override;

  // How many texts were not in the cache, and so went through the encoder.
  int64_t encoded() const { return encoded_; }

 private:
  VectorCache(std::unique_ptr<SentenceEncoder> encoder, std::string folder,
              int64_t bytes);

  // Does nothing if the cache is full.
  absl::Status Add(DiskCache::Key key, const float* vector);

  const std::unique_ptr<SentenceEncoder> encoder_;
  const int64_t vector_bytes_;
  const DiskCache::Limit limit_;
  DiskCache cache_;
  std::atomic<int64_t> encoded_ = 0;
  // Held throughout Encode(). That costs nothing, because the encoder already
  // uses every thread.
  std::mutex mutex_;
};

}  // namespace lockstep
