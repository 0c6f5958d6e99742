// Turns commands such as submit, pause and resume into journal records.
//
// A command only writes to the journal, and the run's Execution then follows
// what the journal says. So a command that was acknowledged survives a crash.
// Repeating a command that has taken effect gives no effects.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "coordinator/state/context.h"
#include "coordinator/state/run_table.h"

namespace lockstep::coordinator {

// `start` is the file that came with the request, already on disk, or null.
absl::StatusOr<Effects> SubmitRun(
    const RunTable& runs, const v1::SubmitRequest& request,
    const v1::Checkpoint* start, Context& context,
    absl::Span<const std::string> upload_checksums = {});

// Returns ResourceExhausted unless one more run may become active.
absl::Status CheckQueue(const RunTable& runs, const CoreOptions& options);

absl::StatusOr<Effects> PauseRun(const StoredRun& run);
absl::StatusOr<Effects> CancelRun(const StoredRun& run);

// `live` says whether workers may still be adding to the run.
absl::StatusOr<Effects> ResumeRun(const StoredRun& run, const v1::JobSpec& job,
                                  bool live);
absl::StatusOr<Effects> DeleteRun(const StoredRun& run, bool live);

// Records that `file` is damaged or missing, so that the run goes back to the
// checkpoint before it.
Effects DiscardDamaged(const StoredRun& run, const std::string& file,
                       const Context& context);

// Fails the run, if it is active, as one whose data is at fault.
Effects FailForItsFiles(const StoredRun& run, const std::string& reason,
                        const Context& context);

// Whether the run began from a model (init_from) whose file it has lost track
// of. That happens when the journal is rebuilt, since nothing in the file says
// which run it belongs to. Such a run cannot go back to step 0.
bool LacksItsStart(const StoredRun& run);
inline constexpr char kStartIsLost[] =
    "it has no usable checkpoint, and its copy of init_from was lost with the "
    "journal; submit the job again, or use `lockstep train --fresh`";

}  // namespace lockstep::coordinator
