#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/types/span.h"

namespace lockstep {

// The XXH3-128 hash, as 32 hexadecimal digits. It tells accidents apart, and is
// no defence against someone who forges a file.
std::string Digest(std::string_view bytes);

// The digest of bytes that come in pieces.
class Digester {
 public:
  Digester();

  void Add(std::string_view piece);
  std::string Finish() const;

 private:
  std::unique_ptr<void, void (*)(void*)> state_;
};

// The digest of the weights as little-endian floats.
std::string WeightDigest(absl::Span<const float> weights);

}  // namespace lockstep
