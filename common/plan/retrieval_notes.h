// Tells the user when in_batch_softmax could correct for popularity, and does
// not.
#pragma once

#include "proto/plan.pb.h"

namespace lockstep {

// The job must have been checked.
void NoteUncountedCandidates(const v1::JobSpec& job, v1::Plan& plan);

}  // namespace lockstep
