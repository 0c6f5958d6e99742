// Finds the features that reach an embedding through a `slice`, as in Keras's
// inputs[:, 0], so that their values are checked like any other ids.
#pragma once

#include "common/nn/model_graph.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Sets each feature's id_limits, and makes a missing id count as 0. The model
// must have been built for the encoding.
void MarkSlicedIds(const ModelGraph& model, v1::Encoding& encoding);

}  // namespace lockstep
