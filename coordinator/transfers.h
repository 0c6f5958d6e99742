// Moves files between a client and the state folder.
#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "coordinator/daemon.h"
#include "proto/client.pb.h"

namespace lockstep::coordinator {

using ChunkSink = absl::FunctionRef<absl::Status(const v1::FileChunk&)>;

// Sends the run's newest sound checkpoint, after having a run that is training
// save one. Damaged ones are reported and discarded on the way. A missing one
// is an error, since someone may have moved it and mean to put it back.
absl::Status SendCheckpoint(Daemon& daemon, const v1::RunRequest& request,
                            ChunkSink send);

absl::Status SendBackup(Daemon& daemon, ChunkSink send);

// Writes the file that a run is to start from. The next start of the
// coordinator removes it, unless a run names it by then.
absl::StatusOr<v1::Checkpoint> StoreStartFile(Daemon& daemon,
                                              std::string_view bytes);

}  // namespace lockstep::coordinator
