// Keras's Conv2D. A Conv1D is one over an image that is one pixel high.
#pragma once

#include "common/nn/layer.h"
#include "common/nn/layers/window.h"

namespace lockstep {

struct Conv2dOptions {
  int filters = 1;
  WindowOptions window;
  Activation activation;
  bool use_bias = true;
};

// Images are [height, width, channels] and the kernel is [height, width,
// channels, filters].
LayerOr NewConv2d(const Shape& input, const Conv2dOptions& options);

}  // namespace lockstep
