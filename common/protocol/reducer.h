// Adds partial sums in the order of the lane tree. The workers do so with
// PushPart(), among themselves. If they cannot reach each other, the
// coordinator has a Reducer for the generation.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "common/base/lanes.h"
#include "common/base/row_list.h"
#include "proto/worker.pb.h"

namespace lockstep {

// Copies `values` into one block, which copies of the cord then share.
absl::Cord CopyToCord(absl::Span<const float> values);
absl::Cord CopyOfCord(const absl::Cord& floats);
// `to` must have as many bytes as the cord.
void CopyFromCord(const absl::Cord& cord, absl::Span<float> to);

void PutList(const RowList& list, v1::ListedRows& message);
// The result may not be sound.
RowList ListIn(const v1::ListedRows& message);

// Adds `part` to the end of `sums`, which are in lane order and end where it
// starts, and then adds up the last two for as long as they are siblings. A
// part that does not fit gives an Internal error, whose message reads on from
// the sender's name.
absl::Status PushPart(v1::SumChunk part, std::vector<v1::SumChunk>& sums);

// Keeps a chunk's parts until all have come, and then adds them in the order of
// the lane tree, so the total's bits do not depend on the order of arrival or
// on who holds which lanes.
//
// It tracks only one round. That is enough because no worker can begin a round
// before it has every total of the round before. Not thread-safe.
class Reducer {
 public:
  // `held` has each worker's lanes. Together they must cover all lanes once.
  explicit Reducer(absl::Span<const LaneRange> held);

  // Returns the chunk's total if `part` was the last one missing. A repeated or
  // late part is dropped. Errors are as for PushPart().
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

}  // namespace lockstep
