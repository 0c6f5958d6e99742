#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "proto/plan.pb.h"

namespace lockstep::worker {

// The large parts of what a worker's lanes take, so never more than the truth.
class MemoryNeed {
 public:
  static absl::StatusOr<MemoryNeed> Of(const v1::JobSpec& job,
                                       const v1::Plan& plan);

  // How many lanes fit in `limit` bytes.
  int MostLanes(int64_t limit) const;
  absl::Status Refusal(int lanes, int64_t limit) const;

 private:
  // In bytes. The last two are for each lane.
  double model_ = 0;
  double batch_ = 0;
  double rows_ = 0;
};

}  // namespace lockstep::worker
