// What the loss in_batch_softmax asks of a job, and where it finds the towers.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "common/job/outputs.h"
#include "common/job/wiring.h"

namespace lockstep {

// Each is a place in Wiring::layers.
struct WiredTowers {
  int dot = 0;
  int query = 0;
  int candidate = 0;
  // Those that the candidate's tower reads or, with an `id_column`, the one
  // that has that among its `ids`.
  std::vector<int> inputs;
  int id_column = -1;
};

// For the job's `output` with that loss. Returns InvalidArgument if the job
// does not suit it.
absl::StatusOr<WiredTowers> FindTowers(const v1::JobSpec& job,
                                       const Wiring& wiring, int output);

// Does that for each output that has the loss.
absl::Status CheckRetrieval(const v1::JobSpec& job, const Wiring& wiring);

// The most rows that a lane has in one batch.
int64_t RowsPerLane(const v1::JobSpec& job);

}  // namespace lockstep
