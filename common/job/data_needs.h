// What a job needs from its data. This is the one place where a model, a loss
// and a schedule become the plain settings that common/data takes.
#pragma once

#include <cstdint>

#include "common/data/spec/data_config.h"
#include "proto/job.pb.h"

namespace lockstep {

// The result points into `job`, which must have passed CheckJob().
DataConfig DataConfigOf(const v1::JobSpec& job);

PassCounts PassCountsOf(const v1::JobSpec& job, int64_t train_rows);

}  // namespace lockstep
