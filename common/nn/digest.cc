#include "common/nn/digest.h"

#include <bit>

#include "absl/strings/str_format.h"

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

std::string DigestOfPieces(
    absl::FunctionRef<void(absl::FunctionRef<void(std::string_view)>)>
        produce) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  produce([&](std::string_view piece) {
    XXH3_128bits_update(&state, piece.data(), piece.size());
  });
  return Hexadecimal(XXH3_128bits_digest(&state));
}

std::string WeightDigest(absl::Span<const float> weights) {
  return Digest({reinterpret_cast<const char*>(weights.data()),
                 weights.size() * sizeof(float)});
}

}  // namespace lockstep
