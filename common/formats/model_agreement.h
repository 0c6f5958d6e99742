// Checks that the three parts of a model file tell one story: the job, the
// encoding and the graph. Anyone may have written the file, and the rest of
// lockstep relies on each part to index the others.
#pragma once

#include "absl/status/status.h"
#include "common/nn/model_graph.h"
#include "proto/model.pb.h"

namespace lockstep {

// The job's keys must have passed CheckKeyRules(). Both return InvalidArgument.
absl::Status CheckEncodingFitsJob(const v1::JobSpec& job,
                                  const v1::Encoding& encoding);
// Requires that the first has passed.
absl::Status CheckGraphFitsModel(const ModelGraph& graph,
                                 const v1::ModelInfo& info);

}  // namespace lockstep
