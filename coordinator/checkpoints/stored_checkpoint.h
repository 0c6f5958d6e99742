// The little that the coordinator reads and writes inside a checkpoint file.
//
// The coordinator knows no model maths, so it sees a checkpoint only as a
// safetensors container with some JSON in its metadata. common/formats has the
// full format, and docs/formats.md describes it. A file may be larger than
// memory, so nothing here holds more than its header.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/tensors/file_source.h"
#include "coordinator/state/effects.h"
#include "proto/client.pb.h"

namespace lockstep::coordinator {

// Does `task` on its file.
absl::StatusOr<FileData> ReadFor(const ReadTask& task, const FileSource& file);

struct CheckpointContents {
  v1::CheckpointInfo info;
  v1::StateSummary state;
};

// Returns DataLoss if the file's descriptions or tensors are damaged.
absl::StatusOr<CheckpointContents> ReadContents(const FileSource& file);

// Whether the worker left the run's history out of this file.
bool LacksHistory(std::string_view bytes);

// Returns what takes the place of the surveyed file's header for workers and
// clients, with `history` put back if it was left out. Returns DataLoss unless
// the file is that of `checkpoint`.
absl::StatusOr<std::string> WholeHeader(
    const v1::Checkpoint& checkpoint, const FileData& survey,
    absl::Span<const v1::EpochReport> history);
// The same check, and the whole file with that header.
absl::StatusOr<FileSource> WholeCheckpoint(
    const v1::Checkpoint& checkpoint, const FileSource& file,
    absl::Span<const v1::EpochReport> history);

// Strips the training state from a checkpoint, which leaves a model file, and
// adds the tensors of `encoder` unless that is empty.
absl::StatusOr<FileSource> ModelIn(const FileSource& checkpoint,
                                   const FileSource& encoder = {});

}  // namespace lockstep::coordinator
