// The shapes that a MatMul can be cut into, and the choice among them. A chain
// is never split, so a MatMul with few outputs needs small tiles to occupy the
// GPU. The choice changes the speed and never the bits.
#pragma once

#include <cstdint>
#include <iterator>

#include "common/base/lanes.h"
#include "common/kernels/cuda/queue.h"

namespace lockstep::cuda {

struct TileShape {
  int rows;  // The outputs of one block.
  int columns;
  int thread_rows;  // The outputs of one thread.
  int thread_columns;
  int depth;   // The terms in a slab, which is copied to shared memory at once.
  int stages;  // The slabs that shared memory holds.
  // Threads that only copy, so that long chains never wait for an address to be
  // worked out. With none, every thread both copies and multiplies.
  int loaders;
  int resident;  // The blocks that a multiprocessor has registers for.
  // A multiprocessor's cycles for one term of a block, when that block is its
  // only one and when it has several. Fitted to `gpu_check tiles` on an H100.
  float lone_cycles;
  float crowded_cycles;
  float block_cycles;  // For starting and ending a block.

  constexpr int workers() const {
    return rows / thread_rows * (columns / thread_columns);
  }

  // The levels of the lane tree that a block can add up. Each one costs a copy
  // of a thread's outputs, and CUDA sets 1 KiB aside for a thread.
  constexpr int lane_levels() const {
    const int levels = 256 / (thread_rows * thread_columns);
    return levels < kMaxLaneLevels ? levels : kMaxLaneLevels;
  }
};

inline constexpr TileShape kTiles[] = {
    {16, 8, 1, 1, 128, 6, 128, 2, 7.18, 8.73, 934},
    {8, 8, 1, 1, 256, 4, 128, 2, 7.54, 4.71, 694},
    {16, 16, 2, 1, 128, 4, 128, 2, 11.4, 9.03, 1460},
    {32, 16, 2, 2, 64, 5, 128, 2, 14.1, 11.7, 1570},
    {32, 32, 4, 2, 64, 4, 128, 2, 19.5, 16.9, 1670},
    {64, 32, 4, 4, 64, 3, 128, 2, 27.6, 30.3, 1790},
    {64, 32, 4, 4, 32, 4, 0, 4, 44.9, 31.2, 1020},
    {128, 32, 8, 4, 16, 3, 0, 4, 88.3, 66, 1070},
    {64, 64, 8, 4, 32, 3, 0, 4, 74.2, 54.5, 1240},
    {128, 64, 8, 8, 16, 4, 0, 3, 90, 111, 2180},
};
inline constexpr int kTileCount = std::size(kTiles);

struct TilePlan {
  int tile = 0;  // Of kTiles.
  // A power of two. If it is less than all lanes, the blocks write partial sums
  // to the queue's scratch memory, and they fit there.
  int lanes_per_block = 1;
};

// Plans rows x columns outputs, each the sum of `lanes` chains of about
// `terms_per_lane` terms.
TilePlan PlanTiles(const Queue& queue, int64_t rows, int64_t columns,
                   int64_t terms_per_lane, int lanes);

constexpr int64_t DivideRoundingUp(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

}  // namespace lockstep::cuda
