// Opens a Device by name, so that callers need not know which back ends this
// build has.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/kernels/device.h"

namespace lockstep {

// Opens the device that a user names with --device: cpu, cuda, or cuda:N for
// GPU number N. `threads` is for the CPU.
// Returns InvalidArgument, with the cause, if this build or machine lacks it.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(std::string_view name,
                                                   int threads);

}  // namespace lockstep
