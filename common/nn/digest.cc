#include "common/nn/digest.h"

#include <bit>

#include "absl/strings/str_format.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace lockstep {

static_assert(std::endian::native == std::endian::little,
              "floats are hashed, sent and stored as they lie in memory");

std::string Digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return absl::StrFormat("%016x%016x", hash.high64, hash.low64);
}

std::string WeightDigest(absl::Span<const float> weights) {
  return Digest({reinterpret_cast<const char*>(weights.data()),
                 weights.size() * sizeof(float)});
}

}  // namespace lockstep
