// Does the work of a first pass on real files, for LocalMachine.
#pragma once

#include <memory>
#include <string>

#include "common/data/loader/loader.h"
#include "worker/driver/machine.h"

namespace lockstep::worker {

// When it is destroyed, the scanner logs how many tasks it did.
std::unique_ptr<Scanner> NewFileScanner(const v1::PlanOrder& order,
                                        const ReadOptions& options,
                                        std::string log_prefix,
                                        Machine& machine);

}  // namespace lockstep::worker
