// Shows on any machine the mistakes in the use of a Device that only a GPU
// would punish.
#pragma once

#include <memory>

#include "common/kernels/device.h"

namespace lockstep {

// It computes on the CPU, and takes every liberty that device.h allows:
//
// - Its memory is its own, and the host crashes if it touches it.
// - Kernels and downloads happen only in Wait(), so uploads overtake them.
// - A recording keeps the arguments of its second turn, and skips later calls.
std::unique_ptr<Device> NewSimulatedGpu();

}  // namespace lockstep
