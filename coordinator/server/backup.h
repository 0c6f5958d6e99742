// Sends a copy of the state folder to a client, for `lockstep backup`.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "coordinator/daemon/daemon.h"
#include "proto/client.pb.h"

namespace lockstep::coordinator {

// Sends every file of a snapshot, so the runs go on in the meantime.
absl::Status SendBackup(
    Daemon& daemon, absl::FunctionRef<absl::Status(const v1::FileChunk&)> send);

}  // namespace lockstep::coordinator
