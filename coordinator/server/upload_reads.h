// Serves what a run uploaded: its data and encoder to workers, and its encoder
// to clients. Every read is checked against the upload's checksums.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "coordinator/daemon/daemon.h"

namespace lockstep::coordinator {

// If the upload turns out to be damaged, this also fails its run.
absl::StatusOr<std::string> ReadUpload(Daemon& daemon,
                                       const v1::UploadRange& range);

// `daemon` must outlive the result.
absl::StatusOr<FileSource> OpenEncoder(Daemon& daemon,
                                       const v1::RunRequest& request);

}  // namespace lockstep::coordinator
