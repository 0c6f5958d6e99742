// For layers that work along an axis of the user's choice, or on several values
// of unlike shapes.
#pragma once

#include "common/layers/layer.h"

namespace lockstep {

// Moves one axis, and keeps the order of the others.
Value MoveAxis(Value x, int from, int to);

// x with a last axis of the size 1 added, as a mask needs to meet its value.
Value WithUnitAxis(Value x);

// Returns InvalidArgument unless the values can be broadcast to one shape.
absl::Status CheckBroadcast(Values x);

}  // namespace lockstep
