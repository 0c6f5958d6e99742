// Finds a run's checkpoint for a client, for `lockstep fetch`. The file is read
// and checked on the caller's thread, so training goes on.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "coordinator/daemon/daemon.h"

namespace lockstep::coordinator {

// Opens the run's newest sound checkpoint. A run that is training saves a new
// one first. Newer ones that are damaged are reported and discarded, but
// missing ones are not, since someone may mean to put them back. If none is
// sound, it returns DataLoss and changes nothing.
absl::StatusOr<FileSource> OpenCheckpoint(Daemon& daemon,
                                          const v1::RunRequest& request);

// Pauses a run that has succeeded if its last checkpoint is damaged or missing,
// so that it can be resumed from the newest sound one.
absl::Status ReopenIfModelIsLost(Daemon& daemon, const std::string& name);

}  // namespace lockstep::coordinator
