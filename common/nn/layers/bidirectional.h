// Keras's Bidirectional wrapper.
#pragma once

#include <memory>

#include "common/nn/layer.h"

namespace lockstep {

// Runs two recurrent layers of one kind, the second from the last step to the
// first, and joins their outputs along the last axis.
std::unique_ptr<Layer> NewBidirectional(const Shape& input,
                                        std::unique_ptr<Layer> forward,
                                        std::unique_ptr<Layer> backward);

}  // namespace lockstep
