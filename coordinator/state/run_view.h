// Describes a stored run to clients, as a v1::Run. The parts are separate
// because a list of runs needs far less than `lockstep inspect` does.
#pragma once

#include <cstdint>

#include "coordinator/state/run_table.h"
#include "proto/client.pb.h"

namespace lockstep::coordinator {

// Returns what a list of runs shows. Execution::Describe adds the live state.
v1::Run Summary(const StoredRun& run);

// Adds the checkpoints, the incidents and the epochs after `known_epochs`.
void AddHistory(const StoredRun& run, int64_t known_epochs, v1::Run& view);

// Adds the job, the data files and the best epoch to a Summary.
void AddInputs(const StoredRun& run, v1::Run& view);

}  // namespace lockstep::coordinator
