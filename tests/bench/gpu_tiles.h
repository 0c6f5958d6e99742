// The `tiles` command of gpu_check.
#pragma once

#include "absl/status/status.h"

namespace lockstep {

// Prints the microseconds that products of many sizes take with the tile that
// the planner picks, and with each of cuda::kTiles. The costs in that table are
// fitted to these times.
absl::Status PrintTileTimes();

}  // namespace lockstep
