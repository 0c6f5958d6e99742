#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/batch/batch.h"
#include "common/os/pulse.h"

namespace lockstep {

// Each row's texts, with a space between those that are there.
absl::StatusOr<std::vector<std::string>> JoinTexts(
    Batch& batch, absl::Span<const int> columns, Rows rows);

// Gives texts their vectors, each a pure function of its own text. Thread-safe.
class TextVectors {
 public:
  virtual ~TextVectors() = default;

  virtual absl::Status Encode(absl::Span<const std::string> texts,
                              absl::Span<float* const> vectors,
                              const Interrupted& interrupted) = 0;
};

}  // namespace lockstep
