#pragma once

#include "absl/status/status.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// Reads again what the job reads of each file that MayHaveChanged(), and holds
// it to the plan's checksums. Fails, by name, on a file that differs.
absl::Status CheckPieces(const Storage& storage, const v1::JobSpec& job,
                         const v1::Plan& plan, int threads,
                         const Interrupted& interrupted);

}  // namespace lockstep
