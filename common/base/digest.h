// The checksum behind every digest that lockstep prints, stores or compares: of
// weights, training states and files.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/cord.h"
#include "absl/types/span.h"

namespace lockstep {

// The XXH3-128 hash, as 32 hexadecimal digits. It detects accidental damage,
// and is no defence against someone who forges a file.
std::string Digest(std::string_view bytes);
std::string Digest(const absl::Cord& bytes);

// Computes the same digest from bytes that come in pieces. Not thread-safe.
class Digester {
 public:
  Digester();

  void Add(std::string_view piece);
  std::string Finish() const;

 private:
  std::unique_ptr<void, void (*)(void*)> state_;
};

// The XXH3-64 hash, for pieces that are too many for a digest each.
uint64_t Checksum(std::string_view bytes);

// A number for the name of a weight or a node, which keys its random stream.
inline uint64_t KeyOfName(std::string_view name) { return Checksum(name); }

// The digest of the weights as little-endian floats.
std::string WeightDigest(absl::Span<const float> weights);

}  // namespace lockstep
