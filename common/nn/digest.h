#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace lockstep {

// The XXH3-128 hash, as 32 hexadecimal digits. It tells accidents apart, and is
// no defence against someone who forges a file.
std::string Digest(std::string_view bytes);

// The digest of all the pieces that `produce` hands to its argument.
std::string DigestOfPieces(
    absl::FunctionRef<void(absl::FunctionRef<void(std::string_view)>)> produce);

// The digest of the weights as little-endian floats.
std::string WeightDigest(absl::Span<const float> weights);

}  // namespace lockstep
