// The geometry of a sliding window, which convolution and pooling share.
#pragma once

#include "absl/status/statusor.h"
#include "common/base/shape.h"
#include "common/kernels/arguments.h"

namespace lockstep {

struct WindowOptions {
  Extent size;
  Extent strides;
  // Keras's "same": ceil(n / stride) outputs, with odd padding at the bottom
  // and right. Otherwise "valid": only windows that fit.
  bool same_padding = false;
  // With same_padding, puts all of it on the left, so that no step sees a later
  // one.
  bool causal = false;
};

// Slides a window over an input of [height, width, channels].
absl::StatusOr<WindowGeometry> PlaceWindows(const Shape& input,
                                            const WindowOptions& options);

}  // namespace lockstep
