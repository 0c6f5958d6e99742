// How the data code reaches a pretrained text encoder without knowing the
// network inside it. common/encoder has the implementations.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/os/progress_relay.h"

namespace lockstep {

// Turns texts into vectors. Each vector is a pure function of its own text.
// Thread-safe.
class TextVectors {
 public:
  virtual ~TextVectors() = default;

  // Writes the vector of texts[i] to vectors[i].
  virtual absl::Status Encode(absl::Span<const std::string> texts,
                              absl::Span<float* const> vectors,
                              const Interrupted& interrupted) = 0;
};

}  // namespace lockstep
