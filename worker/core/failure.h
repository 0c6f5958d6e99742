// Turns an error on a worker into the Failure message from which the
// coordinator decides whether to try again, to use other workers, or to fail
// the run. The status code says which kind of failure it is:
//
//   InvalidArgument               the job or its data is at fault
//   Aborted                       transient: a new generation may succeed
//   ResourceExhausted, Internal   this machine's cache folder or device
//   anything else                 fatal, such as training that has diverged
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "proto/worker.pb.h"
#include "worker/core/effects.h"

namespace lockstep::worker {

// Puts "worker NAME: " before the message, unless it names the worker already.
// It is for errors that the same job might not meet on another worker.
absl::Status NamingWorker(const absl::Status& error, std::string_view name);

// Whether the error comes from this worker's data roots or its cache folder,
// and so says nothing about the data.
bool IsLocalReadError(const absl::Status& error);

// Adds the Failure message to `effects`, and names the part of the machine that
// is suspect, if any.
void ReportFailure(const absl::Status& error, std::string_view name,
                   Effects& effects);

// Reports that the worker has memory for only `most_lanes` lanes.
void ReportLaneLimit(const absl::Status& error, int most_lanes,
                     std::string_view name, Effects& effects);

}  // namespace lockstep::worker
