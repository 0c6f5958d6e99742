// Prints runs and workers on stdout, as tables or as JSON. docs/commands.md
// lists the JSON fields, which later releases must keep.
#pragma once

#include <string>

#include "proto/client.pb.h"

namespace lockstep::client {

// Zero for an epoch that was not timed.
double RowsPerSecond(const v1::EpochReport& epoch);

// Prints a summary of a few lines, or the whole run as one JSON object.
// `model_path` is where the run's model was written, if it was.
void PrintRun(const v1::Run& run, bool json,
              const std::string& model_path = "");

// Prints the summary, and then the settings, the workers, the checkpoints, the
// incidents and each epoch's metrics.
void PrintRunInFull(const v1::Run& run);

void PrintRuns(const v1::RunList& list, bool json);
void PrintWorkers(const v1::WorkerList& list, bool json);

}  // namespace lockstep::client
