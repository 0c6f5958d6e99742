// Adds up one chunk of sums at a time among N workers, each of which sends and
// gets about log N messages for it. AllReduce (all_reduce.h) owns one.
//
// The workers form a balanced binary tree by rank. Going up that tree, the two
// halves of each group swap what they have added so far, and each worker adds
// what it gets to its own:
//
//   rank      0     1     2     3
//   level 1   <----->     <----->
//   level 0   <----------->
//                   <----------->
//
// A group's lanes need not be one subtree of the lane tree, so it keeps a sum
// for each of the subtrees that cover them. Only siblings are ever added, which
// keeps the order of the lane tree however the lanes are assigned.
//
// A small chunk goes whole, and every worker ends with the total. A large one
// is split: at each level a worker keeps about half of its range of floats, and
// sends the rest. Each ends with 1/N of the total, and those pieces go back
// down the same way. So a worker sends twice the chunk's size, whatever N is.
// The two ways are known as recursive doubling and as halving-doubling.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/base/lanes.h"
#include "proto/worker.pb.h"
#include "worker/core/effects.h"

namespace lockstep::worker {

// Any number of chunks may be under way, and messages may come early, late or
// twice. One that does not fit gives Aborted.
class Butterfly {
 public:
  // Has the chunk's total if the call has completed it.
  using Result = absl::StatusOr<std::optional<v1::SumChunk>>;

  // `peers` are all the workers, by rank.
  Butterfly(absl::Span<const v1::Peer> peers, int rank);

  // Takes this worker's part of a chunk for each of its subtrees. All workers
  // must agree on `split`. The parts of a split chunk have nothing but a
  // gradient, which may be borrowed from memory that lasts until the total is
  // there. The rounds must not go back.
  Result Start(std::vector<v1::SumChunk> parts, bool split, Effects& effects);
  // Takes a `part` or a `sum`.
  Result Take(v1::PeerMessage message, Effects& effects);

 private:
  // Some of a chunk's floats.
  struct Range {
    int64_t begin = 0;
    int64_t end = 0;

    Range Within(Range other) const;
    bool empty() const { return begin >= end; }
  };

  // The members of a group have equal shares of a split chunk.
  struct Share {
    int position = 0;
    int members = 1;

    Range Of(int64_t size) const {
      return {size * position / members, size * (position + 1) / members};
    }
  };

  // A worker's share within its half of a group, and within the whole group.
  // The second lies inside the first.
  struct Member {
    v1::Peer peer;
    Share before;
    Share after;
  };

  // One of the groups that this worker is in.
  struct Level {
    int number = 0;  // From 0 at the root.
    bool is_left = false;
    Member own;
    // Of the other half: its subtrees, and the up to three members whose shares
    // may overlap this worker's, in the order of their shares.
    std::vector<LaneRange> subtrees;
    std::vector<Member> partners;
  };

  struct Chunk {
    enum Stage { kNotStarted, kGoingUp, kGoingDown, kDone };

    Stage stage = kNotStarted;
    bool split = false;
    int64_t size = 0;
    size_t level = 0;  // In levels_.
    // For each subtree of the group so far, in this worker's share.
    std::vector<v1::SumChunk> sums;
    // What has come, by its level, first lane and offset.
    using Pieces = std::map<std::tuple<int, int, int64_t>, v1::SumChunk>;
    Pieces parts;
    Pieces totals;
  };

  // Returns the ranks [begin, end) in the order of their shares, and adds the
  // levels among them that `rank` is in.
  std::vector<int> AddLevels(absl::Span<const v1::Peer> peers, int rank,
                             int begin, int end, int number);

  Result Advance(Chunk& chunk, Effects& effects) const;
  void SendParts(const Chunk& chunk, Effects& effects) const;
  // The offsets of the pieces that each of the other half's parts comes in.
  std::vector<int64_t> OffsetsOfParts(const Chunk& chunk) const;
  // These two return false if a message is still to come.
  absl::StatusOr<bool> AddParts(Chunk& chunk) const;
  absl::StatusOr<bool> JoinTotals(Chunk& chunk) const;
  void SendTotals(const Chunk& chunk, Effects& effects) const;

  std::vector<Level> levels_;  // From this worker up to the root.
  int64_t round_ = 0;
  std::map<std::pair<int64_t, int>, Chunk> chunks_;  // By round and number.
};

}  // namespace lockstep::worker
