// The work of `lockstep evaluate`: runs a model on labelled rows, and computes
// its loss and metrics.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/scoring/input_files.h"
#include "client/scoring/predictor_pool.h"

namespace lockstep::client {

// The labels are in the input files, unless `labels_from` names other files to
// pair with them. Returns InvalidArgument if no row has a label. Notes on the
// data go to stderr.
absl::StatusOr<Evaluation> EvaluateFiles(
    const InputFiles& inputs, const std::vector<std::string>& labels_from,
    PredictorPool& pool);

}  // namespace lockstep::client
