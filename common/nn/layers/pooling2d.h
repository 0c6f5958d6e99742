// Max and average pooling over an input of [height, width, channels]. The
// one-dimensional and global kinds are special cases of it.
#pragma once

#include "common/nn/layer.h"
#include "common/nn/layers/window.h"

namespace lockstep {

// Padding never wins a maximum and does not count towards an average.
LayerOr NewPooling2d(const Shape& input, Pooling::Kind kind,
                     const WindowOptions& window);

}  // namespace lockstep
