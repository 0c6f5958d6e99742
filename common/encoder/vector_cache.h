#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "common/data/storage/storage.h"
#include "common/encoder/sentence_encoder.h"

namespace lockstep::worker {

// An encoder that keeps its vectors in the cache folder, so that a worker which
// is dealt more lanes encodes only the new texts. Thread-safe.
class VectorCache final : public TextVectors {
 public:
  // Fetches the encoder from the start of the storage's upload. It keeps
  // vectors until they take `bytes`.
  static absl::StatusOr<std::unique_ptr<VectorCache>> Open(
      const Storage::Options& storage, int threads, int64_t bytes,
      const Interrupted& interrupted);

  absl::Status Encode(absl::Span<const std::string> texts,
                      absl::Span<float* const> vectors,
                      const Interrupted& interrupted) override;
  // How many texts have gone through the encoder.
  int64_t encoded() const { return encoded_; }

 private:
  VectorCache() = default;

  absl::Status Keep(const std::string& digest, const float* vector);

  std::unique_ptr<SentenceEncoder> encoder_;
  std::unique_ptr<ScratchFile> file_;
  int64_t vector_bytes_ = 0;
  int64_t most_vectors_ = 0;
  std::atomic<int64_t> encoded_ = 0;
  // Held while encoding, which uses every thread anyway.
  std::mutex mutex_;
  absl::flat_hash_map<std::string, int64_t> offsets_;  // By the text's digest.
};

}  // namespace lockstep::worker
