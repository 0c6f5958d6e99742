// The little that the coordinator reads and writes inside a checkpoint file.
//
// The coordinator knows no model maths, so it sees a checkpoint only as a
// safetensors container with some JSON in its metadata. common/formats has the
// full format, and docs/formats.md describes it.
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

// Returns DataLoss if the file's descriptions or tensors are damaged.
absl::StatusOr<CheckpointContents> ReadContents(std::string_view bytes);

// Whether the worker left the run's history out of this file.
bool LacksHistory(std::string_view bytes);

// Returns the file as workers and clients need it, with `history` put back if
// it was left out. Returns DataLoss unless `bytes` are those of `checkpoint`.
absl::StatusOr<std::string> WholeCheckpoint(
    const v1::Checkpoint& checkpoint, std::string bytes,
    absl::Span<const v1::EpochReport> history);

// Strips the training state from a checkpoint, which leaves a model file.
absl::StatusOr<std::string> ModelIn(std::string_view checkpoint);

}  // namespace lockstep::coordinator
