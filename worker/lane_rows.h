#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/data_set.h"
#include "common/kernels/lanes.h"
#include "proto/job.pb.h"
#include "proto/plan.pb.h"

namespace lockstep::worker {

struct EncodedRows {
  std::vector<float> features;  // [size(), width]
  std::vector<float> labels;

  int64_t size() const { return std::ssize(labels); }
};

// The rows that one lane keeps for a whole run.
struct LaneRows {
  EncodedRows train;
  EncodedRows validation;
};

// How many of the positions [0, rows) belong to `lane`.
inline int64_t LaneShare(int64_t rows, int lanes, int lane) {
  return (rows - lane + lanes - 1) / lanes;
}

// Reads the plan's files and keeps the rows of the `held` lanes. A seeded
// permutation deals the training rows, so that a sorted file gives no lane a
// class of its own. Fails if a file is not the one that was planned.
absl::StatusOr<std::vector<LaneRows>> LoadLanes(
    const v1::JobSpec& job, const v1::Plan& plan, LaneRange held,
    const Interrupted& interrupted = nullptr);

}  // namespace lockstep::worker
