#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "common/base/lanes.h"
#include "proto/worker.pb.h"

namespace lockstep {

// A copy in one block, which messages then share.
absl::Cord CopyToCord(absl::Span<const float> values);
// `to` must have the cord's size.
void CopyFromCord(const absl::Cord& cord, absl::Span<float> to);

// Adds the workers' partial sums in the order of the lane tree, chunk by chunk.
// It is the barrier: no worker can begin a round before it has the last one's
// whole sum.
class Reducer {
 public:
  // Each worker's lanes, which together are all of them.
  explicit Reducer(absl::Span<const LaneRange> held);

  // Returns the chunk's sum over all lanes if `part` was the last one missing.
  // A repeated or late part is dropped, and one that fits no other is an error.
  absl::StatusOr<std::optional<v1::SumChunk>> Add(v1::SumChunk part);

 private:
  struct Chunk {
    std::map<int, v1::SumChunk> parts;  // By first lane.
    bool summed = false;
  };

  absl::Cord AddGradients(const Chunk& chunk);

  std::map<int, int> subtree_sizes_;  // By first lane.
  int64_t round_ = 0;
  std::map<int, Chunk> chunks_;
  std::vector<float> pending_;
};

}  // namespace lockstep
