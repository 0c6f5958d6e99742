#include "common/base/digest.h"

#include <bit>

#include "absl/strings/str_format.h"
#include "common/base/pages.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace lockstep {

static_assert(std::endian::native == std::endian::little,
              "floats are hashed, sent and stored as they lie in memory");

namespace {

std::string Hexadecimal(XXH128_hash_t hash) {
  return absl::StrFormat("%016x%016x", hash.high64, hash.low64);
}

}  // namespace

std::string Digest(std::string_view bytes) {
  return Hexadecimal(XXH3_128bits(bytes.data(), bytes.size()));
}

std::string Digest(const absl::Cord& bytes) {
  Digester digester;
  for (const std::string_view chunk : bytes.Chunks()) digester.Add(chunk);
  return digester.Finish();
}

Digester::Digester()
    : state_(new XXH3_state_t{},
             [](void* state) { delete static_cast<XXH3_state_t*>(state); }) {
  XXH3_128bits_reset(static_cast<XXH3_state_t*>(state_.get()));
}

void Digester::Add(std::string_view piece) {
  XXH3_128bits_update(static_cast<XXH3_state_t*>(state_.get()), piece.data(),
                      piece.size());
}

std::string Digester::Finish() const {
  return Hexadecimal(
      XXH3_128bits_digest(static_cast<XXH3_state_t*>(state_.get())));
}

uint64_t Checksum(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::string WeightDigest(absl::Span<const float> weights) {
  return Digest(BytesOf(weights));
}

}  // namespace lockstep
