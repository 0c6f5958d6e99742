#include "common/encoder/vector_cache.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace lockstep {
namespace {

// Bounds the cache's index, which takes about 100 bytes of memory for each.
constexpr int64_t kMaxVectors = 2'000'000;

// The encoder's file comes first in a run's upload.
absl::StatusOr<std::string> FetchEncoderFile(const Storage::Options& storage,
                                             const Interrupted& interrupted) {
  const int64_t size = storage.upload.encoder().bytes();
  std::string file;
  file.reserve(size);
  while (std::ssize(file) < size) {
    if (interrupted()) return absl::CancelledError();
    const auto piece = storage.read_upload(
        file.size(), std::min<int64_t>(kReadBytes, size - file.size()));
    if (!piece.ok()) {
      return absl::AbortedError(
          absl::StrCat("the coordinator did not send the encoder: ",
                       piece.status().message()));
    }
    file += *piece;
  }
  return file;
}

}  // namespace

absl::StatusOr<std::unique_ptr<VectorCache>> VectorCache::Open(
    const Storage::Options& storage, int threads, int64_t bytes,
    const Interrupted& interrupted) {
  ABSL_ASSIGN_OR_RETURN(std::string file,
                        FetchEncoderFile(storage, interrupted));
  ABSL_ASSIGN_OR_RETURN(auto encoder,
                        SentenceEncoder::Create(storage.upload.encoder(),
                                                std::move(file), threads));
  return absl::WrapUnique(
      new VectorCache(std::move(encoder), storage.cache_folder, bytes));
}

VectorCache::VectorCache(std::unique_ptr<SentenceEncoder> encoder,
                         std::string folder, int64_t bytes)
    : encoder_(std::move(encoder)),
      vector_bytes_(encoder_->width() * sizeof(float)),
      limit_{bytes, kMaxVectors},
      cache_(std::move(folder)) {}

absl::Status VectorCache::Encode(absl::Span<const std::string> texts,
                                 absl::Span<float* const> vectors,
                                 const Interrupted& interrupted) {
  const std::lock_guard lock(mutex_);
  // A text that is new to the cache is encoded once, and its vector is then
  // copied to each of its `repeats`.
  std::vector<std::string> new_texts;
  std::vector<float*> new_vectors;
  absl::flat_hash_map<DiskCache::Key, const float*> new_by_key;
  std::vector<std::pair<const float*, float*>> repeats;
  for (size_t i = 0; i < texts.size(); ++i) {
    const DiskCache::Key key = DiskCache::KeyOf(texts[i]);
    if (cache_.Contains(key)) {
      ABSL_RETURN_IF_ERROR(cache_.Read(key, 0, vector_bytes_, vectors[i]));
    } else if (const auto [first, added] = new_by_key.emplace(key, vectors[i]);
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
  for (const auto& [key, vector] : new_by_key)
    ABSL_RETURN_IF_ERROR(Add(key, vector));
  return absl::OkStatus();
}

absl::Status VectorCache::Add(DiskCache::Key key, const float* vector) {
  if (!cache_.HasRoom(vector_bytes_, limit_)) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(DiskCache::Draft draft, cache_.Reserve(vector_bytes_));
  ABSL_RETURN_IF_ERROR(draft.Write(
      0,
      std::string_view(reinterpret_cast<const char*>(vector), vector_bytes_)));
  std::move(draft).Commit(key);
  return absl::OkStatus();
}

}  // namespace lockstep
