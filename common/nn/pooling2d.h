#pragma once

#include "common/nn/layer.h"
#include "common/nn/window.h"

namespace lockstep {

// Padding never wins a maximum and does not count towards an average.
LayerOr NewPooling2d(const Shape& input, Pooling::Kind kind,
                     const WindowOptions& window);

}  // namespace lockstep
