// Has the rows of a large model's tables checked as a prediction reads them, so
// that nobody need read the whole file first.
#pragma once

#include <memory>

#include "common/base/block_checks.h"
#include "common/kernels/device.h"

namespace lockstep {

// Passes everything on to `host`, which must share the host's memory. Both
// must outlive the result.
std::unique_ptr<Device> NewCheckingDevice(Device& host,
                                          const BlockChecks& checks);

}  // namespace lockstep
