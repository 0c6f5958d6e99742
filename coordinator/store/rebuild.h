// `lockstep rebuild`: the way out when a coordinator refuses its journal and
// there is no backup.
#pragma once

#include <ostream>
#include <string>

#include "absl/status/status.h"

namespace lockstep::coordinator {

// If the state folder's journal has lost records, makes a new one from what is
// left of it and from the checkpoints. Runs keep their ids, and those that are
// unfinished are paused. The old journal and any file that no run can use move
// to salvage/. Writes what it did to `report`.
absl::Status RebuildJournal(const std::string& state, std::ostream& report);

}  // namespace lockstep::coordinator
