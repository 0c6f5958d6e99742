#include "common/encoder/vector_cache.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/protocol/protocol.h"

namespace lockstep::worker {
namespace {

// Bounds the index, at about 100 bytes for each.
constexpr int64_t kMostVectors = 2'000'000;

}  // namespace

absl::StatusOr<std::unique_ptr<VectorCache>> VectorCache::Open(
    const Storage::Options& storage, int threads, int64_t bytes,
    const Interrupted& interrupted) {
  const v1::Encoder& settings = storage.upload.encoder();
  std::string file;
  file.reserve(settings.bytes());
  while (std::ssize(file) < settings.bytes()) {
    if (interrupted()) return absl::CancelledError();
    const auto piece = storage.read_upload(
        file.size(),
        std::min<int64_t>(4 * kChunkBytes, settings.bytes() - file.size()));
    if (!piece.ok()) {
      return absl::AbortedError(
          absl::StrCat("the coordinator did not send the encoder: ",
                       piece.status().message()));
    }
    file += *piece;
  }
  auto cache = absl::WrapUnique(new VectorCache());
  ABSL_ASSIGN_OR_RETURN(
      cache->encoder_,
      SentenceEncoder::Create(settings, std::move(file), threads));
  ABSL_ASSIGN_OR_RETURN(cache->file_,
                        ScratchFile::Create(storage.cache_folder));
  cache->vector_bytes_ = settings.width() * sizeof(float);
  cache->most_vectors_ = std::min(bytes / cache->vector_bytes_, kMostVectors);
  return cache;
}

absl::Status VectorCache::Encode(absl::Span<const std::string> texts,
                                 absl::Span<float* const> vectors,
                                 const Interrupted& interrupted) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> new_texts;
  std::vector<float*> new_vectors;
  absl::flat_hash_map<std::string, const float*> by_digest;
  std::vector<std::pair<const float*, float*>> repeats;
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::string digest = Digest(texts[i]);
    if (const auto kept = offsets_.find(digest); kept != offsets_.end()) {
      ABSL_RETURN_IF_ERROR(
          file_->Read(kept->second, vector_bytes_, vectors[i]));
    } else if (const auto [first, added] =
                   by_digest.emplace(digest, vectors[i]);
               added) {
      new_texts.push_back(texts[i]);
      new_vectors.push_back(vectors[i]);
    } else {
      repeats.emplace_back(first->second, vectors[i]);
    }
  }
  ABSL_RETURN_IF_ERROR(encoder_->Encode(new_texts, new_vectors, interrupted));
  encoded_ += std::ssize(new_texts);
  for (const auto& [from, to] : repeats)
    std::copy_n(from, vector_bytes_ / sizeof(float), to);
  for (const auto& [digest, vector] : by_digest)
    ABSL_RETURN_IF_ERROR(Keep(digest, vector));
  return absl::OkStatus();
}

absl::Status VectorCache::Keep(const std::string& digest, const float* vector) {
  if (std::ssize(offsets_) >= most_vectors_) return absl::OkStatus();
  const int64_t offset = offsets_.size() * vector_bytes_;
  ABSL_RETURN_IF_ERROR(file_->Write(
      offset,
      std::string_view(reinterpret_cast<const char*>(vector), vector_bytes_)));
  offsets_[digest] = offset;
  return absl::OkStatus();
}

}  // namespace lockstep::worker
