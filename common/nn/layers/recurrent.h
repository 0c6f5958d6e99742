// The options and the input check that the LSTM and the GRU share.
#pragma once

#include "absl/strings/str_format.h"
#include "common/nn/layer.h"

namespace lockstep {

struct RecurrentOptions {
  int units = 1;
  bool return_sequences = false;
};

inline absl::Status CheckSequence(const Shape& input) {
  if (input.size() == 2) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "needs an input of [steps, values], but gets %s; set data.shape, put a "
      "reshape layer before it, or set return_sequences on the recurrent layer "
      "before it",
      ShapeText(input)));
}

}  // namespace lockstep
