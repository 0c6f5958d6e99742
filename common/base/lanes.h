// Lanes, which make a run's result independent of its number of workers.
//
// A job splits every batch into a fixed number of lanes, a power of two. Each
// lane's gradient is summed by itself, and the lanes are then added as a
// balanced binary tree: the lane tree. A worker holds a range of lanes.
// Floating-point addition is not associative, but the tree is the same however
// the lanes are assigned, and so are the bits of the sum.
#pragma once

#include <cstdint>
#include <vector>

#include "common/base/portable.h"

namespace lockstep {

inline constexpr int kMaxLaneLevels = 10;
inline constexpr int kMaxLanes = 1 << kMaxLaneLevels;

// Lanes [first, first + count). It is a subtree of the lane tree if `count` is
// a power of two that divides `first`.
struct LaneRange {
  int first = 0;
  int count = 1;

  LOCKSTEP_PORTABLE int end() const { return first + count; }
  bool operator==(const LaneRange&) const = default;
};

// The fewest subtrees that cover `range`, from left to right.
inline std::vector<LaneRange> Subtrees(LaneRange range) {
  std::vector<LaneRange> subtrees;
  for (int first = range.first; first < range.end();) {
    int count = 1;
    while (first % (2 * count) == 0 && first + 2 * count <= range.end()) {
      count *= 2;
    }
    subtrees.push_back({first, count});
    first += count;
  }
  return subtrees;
}

// Where each lane's rows lie in one worker's part of a batch. The batch is a
// run of consecutive positions, position p belongs to lane p mod `lanes`, and
// a worker lays out the lanes that it holds one after the other.
struct LaneLayout {
  int lanes = 1;
  LaneRange held;
  int phase = 0;           // The lane of the batch's first position.
  int64_t batch_rows = 0;  // Over all lanes, held or not.

  // The first row of `lane`, which lies in [held.first, held.end()].
  LOCKSTEP_PORTABLE int64_t Start(int lane) const {
    return RowsBefore(lane) - RowsBefore(held.first);
  }
  LOCKSTEP_PORTABLE int64_t rows() const { return Start(held.end()); }

  // The batch's rows in lanes [0, lane). The `extra` lanes from `phase` on,
  // wrapping round, have one row more than the others.
  LOCKSTEP_PORTABLE int64_t RowsBefore(int lane) const {
    const int extra = static_cast<int>(batch_rows % lanes);
    const int wrapped = phase + extra > lanes ? phase + extra - lanes : 0;
    const int past_phase = lane > phase ? lane - phase : 0;
    return batch_rows / lanes * lane + (lane < wrapped ? lane : wrapped) +
           (past_phase < extra ? past_phase : extra);
  }
};

}  // namespace lockstep
