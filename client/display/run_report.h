#pragma once

#include <string>

#include "client/display/output.h"
#include "proto/client.pb.h"

namespace lockstep::client {

double RowsPerSecond(const v1::EpochReport& epoch);

// docs/commands.md lists the fields, which later releases must keep.
Json RunJson(const v1::Run& run);

// A few lines or one JSON object. `model_path` is where its model was written.
void PrintRun(const v1::Run& run, bool json,
              const std::string& model_path = "");

// Adds the settings, the workers, the checkpoints, the incidents and each
// epoch's metrics.
void PrintRunInFull(const v1::Run& run);

void PrintRuns(const v1::RunList& list, bool json);
void PrintWorkers(const v1::WorkerList& list, bool json);

}  // namespace lockstep::client
