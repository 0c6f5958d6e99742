#pragma once

#include <memory>

#include "worker/first_pass.h"
#include "worker/streamed_rows.h"

namespace lockstep::worker {

// Does the first pass's tasks on real files.
std::unique_ptr<Scanner> NewFileScanner(const v1::PlanOrder& order,
                                        const ReadOptions& options,
                                        std::string log_prefix);

}  // namespace lockstep::worker
