// Turns a checked job's losses and optimizer into those of common/nn,
// which knows nothing of Protobuf.
#pragma once

#include <vector>

#include "common/nn/step_programs.h"
#include "proto/job.pb.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Only LossesOf() finds the towers.
Loss LossOf(const v1::Output& output);
std::vector<Loss> LossesOf(const v1::JobSpec& job);
// Only its Rates() and LearningRate() depend on `steps_per_epoch`.
Optimizer OptimizerOf(const v1::JobSpec& job, int64_t steps_per_epoch = 1);
// What a step needs of the job to score rows, and to train on them too.
StepOptions ScoringOptions(const v1::JobSpec& job, const v1::Encoding& encoding,
                           bool weighted);
// The plan needs its encoding and its count of rows. `shares_lanes` is as in
// Sparsity.
StepOptions TrainingOptions(const v1::JobSpec& job, const v1::Plan& plan,
                            bool shares_lanes = true);

}  // namespace lockstep
