// Finds a job's `pretrained` layers, and checks their keys and their inputs.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "common/data/spec/data_config.h"
#include "common/job/wiring.h"

namespace lockstep {

// Those inside a `residual` or a `repeat` too.
std::vector<v1::Pretrained*> MutablePretrainedOf(v1::JobSpec& job);

bool HasPretrainedLayers(const v1::JobSpec& job);

// Whether a run of the job needs a file with its first weights: that of
// init_from, or one that the client makes of its pretrained models.
inline bool StartsFromWeights(const v1::JobSpec& job) {
  return job.has_init_from() || HasPretrainedLayers(job);
}

// The pretrained layers that read the input.
std::vector<const WiredLayer*> PretrainedReading(const Wiring& wiring,
                                                 int input);

absl::Status CheckPretrainedLayers(const DataConfig& config,
                                   const Wiring& wiring);

}  // namespace lockstep
