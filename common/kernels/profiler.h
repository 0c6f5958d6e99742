// Shows where a device's time goes. CONTRIBUTING.md says how to turn it on.
#pragma once

#include <memory>
#include <string>

#include "common/kernels/device.h"

namespace lockstep {

// Wraps `device`, and times each of its kernels by itself, which slows a GPU.
// About every two seconds it replaces the file at `path` by a table of those
// seconds, with a line for each kind and size of kernel.
std::unique_ptr<Device> WithProfile(std::unique_ptr<Device> device,
                                    std::string path);

}  // namespace lockstep
