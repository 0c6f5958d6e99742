// The first pass's tasks, which any worker can do.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/storage/storage.h"
#include "proto/scan.pb.h"

namespace lockstep {

// A result for each task, which holds the task's error if it has one. Fails
// only with Cancelled.
absl::StatusOr<std::vector<v1::ScanResult>> RunScanTasks(
    const Storage& storage, const v1::JobSpec& job,
    absl::Span<const v1::ScanTask> tasks, int threads,
    const Interrupted& interrupted);

absl::Status ErrorOf(const v1::ScanResult& result);

absl::Status TooManyClassesError();

}  // namespace lockstep
