// What a Replica hands to the metrics.
#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace lockstep {

// Where one of a model's outputs lies in a row of the outputs, and its labels
// in a row of the labels, the losses and the weights.
struct OutputPlace {
  int64_t first = 0;
  int64_t width = 1;
  int64_t first_label = 0;
  int64_t labels = 1;
  bool masked = false;  // Whether some labels may be padding.
};

// What a model made of a batch, in host memory.
struct Scores {
  int64_t width = 1;
  absl::Span<const float> outputs;  // [rows, width]
  // [rows, label_width], as are the next two. A label that is missing is NaN.
  // Its loss is 0, as is that of padding.
  absl::Span<const float> labels;
  absl::Span<const float> losses;   // Neither weight is in them.
  absl::Span<const float> weights;  // Of the losses. Empty if all are 1.
  int64_t label_width = 1;
  absl::Span<const OutputPlace> places;  // For each output.
  // For each label, 0 if it is padding, and else 1. Empty unless some output is
  // masked.
  absl::Span<const float> counted;
  // For each row, the RowValues() of the model's own loss, if it has one. The
  // `losses` are then 0.
  absl::Span<const float> terms;
};

}  // namespace lockstep
