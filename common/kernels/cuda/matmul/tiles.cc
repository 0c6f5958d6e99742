#include "common/kernels/cuda/matmul/tiles.h"

#include <algorithm>
#include <limits>

namespace lockstep::cuda {
namespace {

// In a multiprocessor's cycles: what a lone block's chain costs besides its
// terms, storing one sum, and the launch that adds up partial sums.
constexpr double kChainCycles = 1350;
constexpr double kSumCycles = 0.165;
constexpr double kSecondLaunchCycles = 2790;

// Estimates the time of `turns` blocks on one multiprocessor.
double Cycles(const TileShape& shape, double turns, int chains, double terms) {
  const double lone = terms * shape.lone_cycles + kChainCycles;
  const double crowded =
      terms * shape.crowded_cycles + shape.rows * shape.columns * kSumCycles;
  return std::max(chains * lone,
                  turns * (chains * crowded + shape.block_cycles));
}

}  // namespace

TilePlan PlanTiles(const Queue& queue, int64_t rows, int64_t columns,
                   int64_t terms_per_lane, int lanes) {
  TilePlan best;
  double least_cycles = std::numeric_limits<double>::infinity();
  for (int tile = 0; tile < kTileCount; ++tile) {
    const TileShape& shape = kTiles[tile];
    const int64_t tiles = DivideRoundingUp(rows, shape.rows) *
                          DivideRoundingUp(columns, shape.columns);
    const int most_chains = std::min(lanes, 1 << shape.lane_levels());
    for (int chains = 1; chains <= most_chains; chains *= 2) {
      const int parts = lanes / chains;
      if (parts > 1 && parts * rows * columns > kScratchFloats) continue;
      const int64_t turns =
          DivideRoundingUp(tiles * parts, queue.multiprocessors);
      double cycles = Cycles(shape, turns, chains, terms_per_lane);
      if (parts > 1) {
        cycles += kSecondLaunchCycles +
                  kSumCycles * parts * rows * columns / queue.multiprocessors;
      }
      // A tile that was asked for wins whenever it can do the job.
      if (queue.tile == tile) cycles *= 1e-9;
      if (cycles < least_cycles) {
        least_cycles = cycles;
        best = {tile, chains};
      }
    }
  }
  return best;
}

}  // namespace lockstep::cuda
