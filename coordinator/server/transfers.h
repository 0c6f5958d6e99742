// Moves files between a client and the state folder.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "coordinator/server/daemon.h"
#include "proto/client.pb.h"

namespace lockstep::coordinator {

using ChunkSink = absl::FunctionRef<absl::Status(const v1::FileChunk&)>;

// Sends the run's newest sound checkpoint, after having a run that is training
// save one. Newer ones that are damaged are reported and discarded, but not
// those that are missing, which someone may mean to put back. If none is sound
// it is DataLoss and nothing changes.
absl::Status SendCheckpoint(Daemon& daemon, const v1::RunRequest& request,
                            ChunkSink send);

// Pauses a run that has succeeded if its last checkpoint is damaged or missing,
// so that it can be resumed from the newest sound one.
absl::Status DiscardLostEnding(Daemon& daemon, const std::string& name);

absl::Status SendEncoder(Daemon& daemon, const v1::RunRequest& request,
                         ChunkSink send);
absl::Status SendBackup(Daemon& daemon, ChunkSink send);

// A request, and the files that came with it.
struct ReceivedSubmission {
  v1::SubmitRequest request;
  std::optional<v1::Checkpoint> start;
  std::vector<std::string> upload_checksums;
  std::vector<std::string> files;
};

// Stores what `read` gives until it returns false. The next start of the
// coordinator removes the files, unless a run names them by then.
absl::StatusOr<ReceivedSubmission> ReceiveSubmission(
    Daemon& daemon, int64_t max_upload_bytes,
    absl::FunctionRef<bool(v1::SubmitPiece&)> read);

void RemoveFiles(const Daemon& daemon, const std::vector<std::string>& files);

// Fails the run, if it is active, when its upload turns out to be damaged.
absl::StatusOr<std::string> ReadUpload(Daemon& daemon,
                                       const v1::UploadRange& range);

}  // namespace lockstep::coordinator
