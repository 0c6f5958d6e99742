#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/base/lanes.h"
#include "proto/job.pb.h"

namespace lockstep {

// How many of the positions [0, rows) belong to `lane`.
inline int64_t LaneShare(int64_t rows, int lanes, int lane) {
  return (rows - lane + lanes - 1) / lanes;
}

// The packed rows of some lanes, each lane in its order for each pass. That
// order is a pure function of the plan, the seed and the pass. Not thread-safe.
class LaneRows {
 public:
  // The rows from `begin` to before `end` of every lane, as far as it has them.
  struct Stretch {
    bool validation = false;
    int64_t pass = 0;
    int64_t begin = 0;
    int64_t end = 0;
  };

  virtual ~LaneRows() = default;

  // Starts a generation of the run. False if that needs rows that it lacks.
  virtual bool Hold(const v1::JobSpec& job, LaneRange held) = 0;

  // Makes the stretch the one that Gather() reads, and returns whether it is
  // there. With `wait` it is, unless reading fails or is Cancelled.
  virtual absl::StatusOr<bool> Prepare(const Stretch& stretch, bool wait) = 0;

  // Points `rows` to those of `lane` from `begin` on, until the next Prepare().
  virtual void Gather(int lane, int64_t begin,
                      absl::Span<const float*> rows) const = 0;
};

}  // namespace lockstep
