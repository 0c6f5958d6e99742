#pragma once

#include <memory>

#include "common/data/loader/streamed_rows.h"
#include "worker/core/first_pass.h"

namespace lockstep::worker {

// Does the first pass's tasks on real files.
std::unique_ptr<Scanner> NewFileScanner(const v1::PlanOrder& order,
                                        const ReadOptions& options,
                                        std::string log_prefix);

}  // namespace lockstep::worker
