// The device that the tests compare every other device with.
#pragma once

#include <memory>

#include "common/kernels/device.h"

namespace lockstep {

// The kernels as the plainest loops that arguments.h describes.
std::unique_ptr<Device> NewReferenceDevice();

}  // namespace lockstep
