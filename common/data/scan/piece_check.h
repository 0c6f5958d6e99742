// Checks that large files still hold what a run was trained on. Their
// fingerprints cover only some of their bytes, but the plan has a checksum for
// every piece.
#pragma once

#include "absl/status/status.h"
#include "common/data/spec/data_config.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// Reads again what the job reads of each file that MayHaveChanged(), and
// compares it with the plan's checksums. Fails with the name of a file that
// differs.
absl::Status CheckPieces(const Storage& storage, const DataConfig& config,
                         const v1::Plan& plan, int threads,
                         const Interrupted& interrupted);

}  // namespace lockstep
