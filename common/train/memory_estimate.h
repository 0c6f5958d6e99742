// Estimates the memory that training takes, so that a worker can refuse lanes
// with an explanation before the system kills it for using too much.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Counts only the large parts, so it is a lower bound: a job that it refuses
// would not have fitted.
class MemoryEstimate {
 public:
  static absl::StatusOr<MemoryEstimate> Of(const v1::JobSpec& job,
                                           const v1::Plan& plan);

  // How many lanes fit in `limit` bytes.
  int MostLanes(int64_t limit) const;
  // The ResourceExhausted error for more lanes than that, with advice.
  absl::Status TooLargeError(int lanes, int64_t limit) const;

 private:
  double model_bytes_ = 0;
  double batch_bytes_per_lane_ = 0;
  double row_bytes_per_lane_ = 0;
};

}  // namespace lockstep
