// What a Replica hands to the metrics.
#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace lockstep {

// What a model made of a batch, in host memory.
struct Scores {
  int64_t width = 1;
  absl::Span<const float> outputs;  // [rows, width]
  absl::Span<const float> labels;
  absl::Span<const float> losses;
  absl::Span<const float> weights;  // Of the losses. Empty if all are 1.
};

}  // namespace lockstep
