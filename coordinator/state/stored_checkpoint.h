// The little that the coordinator reads and writes inside a checkpoint.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "proto/client.pb.h"

namespace lockstep::coordinator {

struct CheckpointContents {
  v1::CheckpointInfo info;
  v1::StateSummary state;
};

// DataLoss if the file's descriptions or tensors are damaged.
absl::StatusOr<CheckpointContents> ReadContents(std::string_view bytes);

bool LacksHistory(std::string_view bytes);

// The file as workers and clients need it. One that was saved without its
// history gets that from the run's. DataLoss unless it is the `checkpoint`.
absl::StatusOr<std::string> WholeCheckpoint(
    const v1::Checkpoint& checkpoint, std::string bytes,
    absl::Span<const v1::EpochReport> history);

}  // namespace lockstep::coordinator
