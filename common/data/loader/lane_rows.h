// The interface through which training gets its rows. A lane is a fixed share
// of every batch; a worker holds some lanes, and needs only their rows.
// loader.h opens the implementation that a plan asks for.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/base/lanes.h"
#include "common/data/spec/data_config.h"

namespace lockstep {

// How many of the positions [0, rows) belong to `lane`.
inline int64_t LaneShare(int64_t rows, int lanes, int lane) {
  return (rows - lane + lanes - 1) / lanes;
}

// The packed rows of some lanes, each lane in its order for each pass. That
// order is a pure function of the plan, the seed and the pass, so it is the
// same on whichever worker holds the lane. Not thread-safe.
class LaneRows {
 public:
  // The rows from `begin` to before `end` of every lane, as far as it has them.
  struct Range {
    bool validation = false;
    int64_t pass = 0;
    int64_t begin = 0;
    int64_t end = 0;

    bool operator==(const Range&) const = default;
  };

  virtual ~LaneRows() = default;

  // Starts a generation of the run, in which this worker has the `held` lanes.
  // Returns false if it lacks rows of those, and must be opened anew.
  virtual bool Hold(LaneRange held, PassCounts passes) = 0;

  // Makes `range` the one that Gather() reads, and returns whether its rows are
  // there. With `wait` they are, unless reading fails or is Cancelled.
  virtual absl::StatusOr<bool> Prepare(const Range& range, bool wait) = 0;

  // Says which training rows will probably be prepared next, so that work on
  // them can start.
  virtual void Expect(const Range& /*range*/) {}

  // Points `rows` to those of `lane` from `begin` on. They last until the next
  // Prepare() or Expect(). Several threads may call it at once.
  virtual void Gather(int lane, int64_t begin,
                      absl::Span<const float*> rows) const = 0;
};

}  // namespace lockstep
