// Pins the Delta tables that a job or a command names, each to one version. The
// client does this once, through the Python package `deltalake`, so the workers
// need neither Python nor the table's log.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/storage/file_list.h"

namespace lockstep {

// Returns a snapshot for each of the `paths` that is a table's folder, perhaps
// with @vN for a version. One that is `known` for the same path stays as it is.
// A path that this machine cannot reach is passed by, since it need not be a
// table, and a worker refuses it if it is.
absl::StatusOr<Snapshots> PinTables(absl::Span<const std::string> paths,
                                    const Snapshots& known = {});

// Does so for all the paths of a job, and moves data.version into its path.
absl::Status PinTables(v1::DataSpec& data);

}  // namespace lockstep
