// Receives the files that come with a job (SubmitWithFile): a model or
// checkpoint to start from, and an upload of an encoder or data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "coordinator/daemon/daemon.h"
#include "proto/client.pb.h"

namespace lockstep::coordinator {

struct ReceivedSubmission {
  v1::SubmitRequest request;
  std::optional<v1::Checkpoint> start;
  std::vector<std::string> upload_checksums;
  std::vector<std::string> files;  // All that were stored for it.
};

// Stores and syncs what `read` gives, until that returns false. After an error
// no file is left. The caller then records the run, or else removes the files.
absl::StatusOr<ReceivedSubmission> ReceiveSubmission(
    Daemon& daemon, int64_t max_upload_bytes,
    absl::FunctionRef<bool(v1::SubmitPiece&)> read);

void RemoveFiles(const Daemon& daemon, const ReceivedSubmission& submission);

}  // namespace lockstep::coordinator
