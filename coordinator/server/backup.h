// Sends a copy of the state folder to a client, for `lockstep backup`.
#pragma once

#include "absl/status/status.h"
#include "coordinator/daemon/daemon.h"
#include "coordinator/server/chunk_sink.h"

namespace lockstep::coordinator {

// Sends every file of a snapshot, so the runs go on in the meantime.
absl::Status SendBackup(Daemon& daemon, ChunkSink send);

}  // namespace lockstep::coordinator
