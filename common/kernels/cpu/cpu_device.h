// The CPU back end. Its kernels are compiled for several instruction sets with
// Highway, and the fastest that the machine has is chosen at run time.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/kernels/device.h"

namespace lockstep {

// A device whose kernels run on `threads` threads, the caller's among them,
// and finish before they return. Create it on the thread that will use it.
std::unique_ptr<Device> NewCpuDevice(int threads);

// A slow device that runs nothing but the portable definitions, on one thread.
// The others are tested against it.
std::unique_ptr<Device> NewReferenceDevice();

// The instruction sets that this build has kernels for and this CPU runs,
// fastest first.
std::vector<std::string> CpuTargets();

// Makes every CPU device in the process use one of CpuTargets(). Call it only
// while no kernel is running.
absl::Status UseCpuTarget(std::string_view name);

}  // namespace lockstep
