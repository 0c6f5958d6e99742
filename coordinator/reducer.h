#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/kernels/lanes.h"
#include "proto/worker.pb.h"

namespace lockstep::coordinator {

// Gives each of `workers` (at most `lanes`) a range of lanes, in order, with
// sizes that differ by at most one.
std::vector<LaneRange> DealLanes(int lanes, int workers);

// Adds the workers' partial sums in the order of the lane tree, chunk by chunk.
// It is the barrier: no worker can begin a round before it has the last one's
// whole sum.
class Reducer {
 public:
  // `held` is what DealLanes returned.
  explicit Reducer(absl::Span<const LaneRange> held);

  // Returns the chunk's sum over all lanes if `part` was the last one missing.
  // A repeated or late part is dropped, and one that fits no other is an error.
  absl::StatusOr<std::optional<v1::SumChunk>> Add(v1::SumChunk part);

 private:
  struct Chunk {
    std::map<int, v1::SumChunk> parts;  // By first lane.
    bool summed = false;
  };

  std::map<int, int> subtree_sizes_;  // By first lane.
  int64_t round_ = 0;
  std::map<int, Chunk> chunks_;
};

}  // namespace lockstep::coordinator
