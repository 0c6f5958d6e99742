// The geometry of a sliding window, which convolution and pooling share. Their
// one-dimensional kinds run on an image that is one pixel high.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "common/layers/layer.h"

namespace lockstep {

// A layer's options. Each list is [height, width], or one number. Without
// any, the strides and the dilation are 1.
struct Window {
  int axes = 2;  // Of the layer: 1 or 2.
  absl::Span<const int32_t> size;
  absl::Span<const int32_t> strides;
  // PADDING_SAME gives ceil(n / stride) outputs, with odd padding at the bottom
  // and right. PADDING_CAUSAL gives as many, and no step sees a later one.
  v1::Padding padding = v1::PADDING_VALID;
  bool may_be_causal = false;
  absl::Span<const int32_t> dilation;
};

// Returns x as [height, width, channels], or InvalidArgument if it does not
// have that many axes and the channels.
absl::StatusOr<Value> AsImage(Value x, int axes);
// The way back.
Value FromImage(Value image, int axes);

// Returns InvalidArgument if the window does not fit the image.
absl::StatusOr<WindowGeometry> PlaceWindows(Value image, const Window& window);

// The geometry of the convolution whose result is as large as `image`, and
// whose own images are as large as Keras makes the result of a transposed one.
absl::StatusOr<WindowGeometry> PlaceTransposedWindows(Value image,
                                                      const Window& window);

}  // namespace lockstep
