// Decides whether a run's rows are held in memory or streamed, and the sizes
// that fix their order if they are streamed (data/loader/lane_order.h).
#pragma once

#include "absl/status/status.h"
#include "common/plan/label_rules.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Sets the plan's `streaming`, or leaves it unset for rows in memory. Nothing
// about the cluster may count here, or the weights would depend on it.
absl::Status ChooseStreaming(const v1::JobSpec& job,
                             absl::Span<const LabelCounts> outputs,
                             v1::Plan& plan);

}  // namespace lockstep
