// Keeps what version 1 stored meaning the same. It computed one layer wrongly:
// a strided conv1d left out its causal padding if its windows fitted the input
// without any. Weights that were trained so need `padding: same`, which does
// exactly that.
#pragma once

#include "absl/status/statusor.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The job with that padding in any such layer.
absl::StatusOr<v1::JobSpec> JobAsVersion1RanIt(v1::JobSpec job,
                                               const v1::Encoding& encoding);

// The same if the run began under numerics version 1, and else the job itself.
absl::StatusOr<v1::JobSpec> JobOfRun(const v1::JobSpec& job,
                                     const v1::Plan& plan);

}  // namespace lockstep
