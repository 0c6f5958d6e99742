// The memory through which a batch passes from the data code to a network.
// Neither of the two includes the other, so it stands here, below both.
#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace lockstep {

// Host memory for the caller to write a batch into, one example per row. A row
// has one label under cross-entropy, and otherwise one for each output. Each
// label has a weight and a loss of its own.
struct BatchSlots {
  absl::Span<float> features;
  absl::Span<float> labels;
  absl::Span<uint64_t> row_keys;  // Read only in training.
  absl::Span<float> weights;      // Empty unless the replica is weighted.
  bool packed = false;            // Whether the features are packed rows.
};

}  // namespace lockstep
