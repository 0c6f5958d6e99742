// Runs the tasks of the first pass, which any worker can do. common/plan hands
// them out and merges their results; scan.proto says what each one asks.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/spec/data_config.h"
#include "common/data/storage/storage.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Returns a result for each task. A task that fails has its error in its
// result, so that the leader can report the first one in the order of the rows.
// The call itself fails only with Cancelled.
absl::StatusOr<std::vector<v1::ScanResult>> RunScanTasks(
    const Storage& storage, const DataConfig& config,
    absl::Span<const v1::ScanTask> tasks, int threads,
    const Interrupted& interrupted);

// OK unless the task failed.
absl::Status ErrorOf(const v1::ScanResult& result);

}  // namespace lockstep
