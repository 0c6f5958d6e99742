// The kernel behind MatMul and WeightGradient. A block owns a tile of outputs
// and streams their terms through shared memory. A thread keeps whole chains in
// its registers, and takes in each term once, in order and without padding.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "common/kernels/cuda/launch.cuh"
#include "common/kernels/cuda/matmul/panel.cuh"
#include "common/kernels/cuda/matmul/panel_loader.cuh"
#include "common/kernels/cuda/matmul/tile_output.cuh"
#include "common/kernels/cuda/matmul/tiles.h"

namespace lockstep::cuda {

// `Chains` says which terms make up each of a block's chains:
//
//   static constexpr bool kMany;  // Whether there can be more than one.
//   int count() const;            // A power of two.
//   int64_t Start(int chain) const;  // For chains up to count(), inclusive.
//
// The block adds its chains as a balanced tree. With several blocks in the
// grid's second dimension, their results lie one after the other. If `out` has
// a row more than `a` has lines, that row of `a` is all ones.
template <typename Chains>
struct TileMatMulArgs {
  Factor a;
  Factor b;
  Chains chains;
  Output out;
};

// Walks through the slabs of a block's chains. An empty chain has one empty
// slab.
template <typename Chains, int kDepth>
class SlabCursor {
 public:
  __device__ explicit SlabCursor(const Chains& chains)
      : chains_(chains), next_(chains.Start(0)), end_(chains.Start(1)) {}

  __device__ bool done() const { return chain_ == chains_.count(); }
  __device__ int chain() const { return chain_; }
  __device__ bool ends_chain() const { return end_ - next_ <= kDepth; }
  __device__ Slab slab() const {
    return {next_, ends_chain() ? static_cast<int>(end_ - next_) : kDepth};
  }

  __device__ void Advance() {
    if (!ends_chain()) {
      next_ += kDepth;
    } else if (++chain_ < chains_.count()) {
      next_ = end_;
      end_ = chains_.Start(chain_ + 1);
    }
  }

 private:
  const Chains& chains_;
  int chain_ = 0;
  int64_t next_;
  int64_t end_;
};

// The layout of a block's threads and shared memory, and the work of one
// thread.
template <int kTile, Order kOrderA, Order kOrderB>
class Tile {
 public:
  static constexpr int kRows = kTiles[kTile].rows;
  static constexpr int kColumns = kTiles[kTile].columns;
  static constexpr int kThreadRows = kTiles[kTile].thread_rows;
  static constexpr int kThreadColumns = kTiles[kTile].thread_columns;
  static constexpr int kDepth = kTiles[kTile].depth;
  static constexpr int kStages = kTiles[kTile].stages;
  static constexpr int kResident = kTiles[kTile].resident;
  static constexpr int kLevels = kTiles[kTile].lane_levels();
  static constexpr int kWorkers = kTiles[kTile].workers();
  static constexpr int kLoaders = kTiles[kTile].loaders;
  static constexpr int kThreads = kWorkers + kLoaders;

  using PanelA = Panel<kRows, kThreadRows, kDepth, kOrderA>;
  using PanelB = Panel<kColumns, kThreadColumns, kDepth, kOrderB>;
  static constexpr int kStageFloats = PanelA::kFloats + PanelB::kFloats;
  static constexpr int kSumPitch = kColumns + 4;

  // The offsets of the lines, then the stages, which the sums replace at the
  // end.
  static constexpr size_t SharedBytes(int stages) {
    return (kRows + kColumns) * sizeof(int64_t) +
           std::max(stages * kStageFloats, kRows * kSumPitch) * sizeof(float);
  }

  struct alignas(16) Sums {
    float at[kThreadRows][kThreadColumns];
  };

  // A warp covers 4 x 8 threads' outputs, in squares of 2 x 2. Shared memory
  // serves wide loads twice as fast when neighbours ask for the same address.
  __device__ Tile() {
    constexpr int kWarpsAcross = kColumns / kThreadColumns / 8;
    const unsigned warp = threadIdx.x / kWarp;
    const unsigned bits = threadIdx.x;
    row_owner_ = warp / kWarpsAcross * 4 + ((bits >> 1 & 1) | (bits >> 3 & 2));
    column_owner_ = warp % kWarpsAcross * 8 + ((bits & 1) | (bits >> 1 & 6));
  }

  __device__ void TakeSlab(float* stage, int terms) {
    if (terms == kDepth) {
#pragma unroll
      for (int term = 0; term < kDepth; term += 4) TakeTerms<4>(stage, term);
      return;
    }
    constexpr int kUnroll = kThreadRows * kThreadColumns <= 4 ? 4 : 1;
    int term = 0;
#pragma unroll kUnroll
    for (; term + 4 <= terms; term += 4) TakeTerms<4>(stage, term);
#pragma unroll 1
    for (; term < terms; ++term) TakeTerms<1>(stage, term);
  }

  // Adds the chain to each subtree that it completes. `waiting` has the sum of
  // each level that still lacks its right sibling.
  __device__ void EndChain(int chain, int chains, Sums (&waiting)[kLevels]) {
    int level = 0;
#pragma unroll 1
    for (; (chain >> level & 1) != 0; ++level) {
#pragma unroll
      for (int i = 0; i < kThreadRows; ++i) {
#pragma unroll
        for (int j = 0; j < kThreadColumns; ++j) {
          sums_.at[i][j] += waiting[level].at[i][j];
        }
      }
    }
    if (chain + 1 == chains) return;
    waiting[level] = sums_;
    sums_ = {};
  }

  __device__ void ShareSums(float* to) const {
    constexpr int kRun = PanelB::kRun;
#pragma unroll
    for (int i = 0; i < kThreadRows; ++i) {
#pragma unroll
      for (int j = 0; j < kThreadColumns; j += kRun) {
        Pack<kRun> run;
#pragma unroll
        for (int k = 0; k < kRun; ++k) run[k] = sums_.at[i][j + k];
        run.Store(to + PanelA::OwnedLine(row_owner_, i) * kSumPitch +
                  PanelB::OwnedLine(column_owner_, j));
      }
    }
  }

 private:
  template <int kTerms>
  __device__ void TakeTerms(float* stage, int term) {
    float a[kTerms][kThreadRows];
    float b[kTerms][kThreadColumns];
    PanelA(stage).Read(row_owner_, term, a);
    PanelB(stage + PanelA::kFloats).Read(column_owner_, term, b);
#pragma unroll
    for (int t = 0; t < kTerms; ++t) {
#pragma unroll
      for (int i = 0; i < kThreadRows; ++i) {
#pragma unroll
        for (int j = 0; j < kThreadColumns; ++j) {
          sums_.at[i][j] = fmaf(a[t][i], b[t][j], sums_.at[i][j]);
        }
      }
    }
  }

  int row_owner_;
  int column_owner_;
  Sums sums_ = {};
};

struct BlockMemory {
  const int64_t* offsets;  // Of the lines of a, and then of b.
  int lines_a;
  int lines_b;
  float* stages;
};

// Takes the block's slabs through the stages. Each turn works on one stage and
// refills the one before it; the first turns only fill.
template <bool kLoads, bool kWorks, typename T, typename Chains>
__device__ void RunPipeline(const TileMatMulArgs<Chains>& args,
                            const BlockMemory& block, T& tile) {
  using PanelA = typename T::PanelA;
  using PanelB = typename T::PanelB;
  constexpr int kLoaders = T::kLoaders > 0 ? T::kLoaders : T::kWorkers;
  const unsigned loader = (threadIdx.x - T::kWorkers) % kLoaders;
  const PanelLoader<PanelA, kLoaders> a(loader, args.a, block.offsets,
                                        block.lines_a);
  const PanelLoader<PanelB, kLoaders> b(
      loader, args.b, block.offsets + T::kRows, block.lines_b);
  SlabCursor<Chains, T::kDepth> loading(args.chains);
  SlabCursor<Chains, T::kDepth> working = loading;
  typename T::Sums waiting[T::kLevels];

  int lead = kLoads ? T::kStages - 1 : 0;
  int stage = kLoads ? 0 : T::kStages - 1;
#pragma unroll 1
  while (!working.done()) {
    if (lead == 0) {
      if constexpr (kLoads) __pipeline_wait_prior(T::kStages - 2);
      // Unlike __syncthreads, this may be reached from two places in the code.
      __barrier_sync(0);
    }
    if constexpr (kLoads) {
      if (!loading.done()) {
        float* const panels = block.stages + stage * T::kStageFloats;
        a.Fill(PanelA(panels), loading.slab());
        b.Fill(PanelB(panels + PanelA::kFloats), loading.slab());
        loading.Advance();
      }
      __pipeline_commit();
    }
    stage = stage + 1 == T::kStages ? 0 : stage + 1;
    if (lead > 0) {
      --lead;
      continue;
    }
    if constexpr (kWorks) {
      tile.TakeSlab(block.stages + stage * T::kStageFloats,
                    working.slab().count);
      if (Chains::kMany && working.ends_chain()) {
        tile.EndChain(working.chain(), args.chains.count(), waiting);
      }
    }
    working.Advance();
  }
}

template <typename T, typename Chains>
__global__ void __launch_bounds__(T::kThreads, T::kResident)
    TileMatMul(const __grid_constant__ TileMatMulArgs<Chains> args,
               unsigned tiles_across) {
  using PanelA = typename T::PanelA;
  extern __shared__ Pack<4> shared[];
  int64_t* const offsets = reinterpret_cast<int64_t*>(shared);
  float* const stages =
      reinterpret_cast<float*>(offsets + T::kRows + T::kColumns);

  const int thread = threadIdx.x;
  const int64_t first_row = int64_t{blockIdx.x / tiles_across} * T::kRows;
  const int64_t first_column = int64_t{blockIdx.x % tiles_across} * T::kColumns;
  const int lines_a = min(int64_t{T::kRows}, args.a.line_count - first_row);
  const int lines_b =
      min(int64_t{T::kColumns}, args.b.line_count - first_column);
  static_assert(T::kRows <= T::kThreads && T::kColumns <= T::kThreads);
  if (thread < T::kRows)
    offsets[thread] = args.a.lines.Offset(first_row + thread);
  if (thread < T::kColumns) {
    offsets[T::kRows + thread] = args.b.lines.Offset(first_column + thread);
  }
  if (Chains::kMany && lines_a < T::kRows &&
      args.out.rows > args.a.line_count) {
    for (int i = thread; i < T::kStages * T::kDepth; i += T::kThreads) {
      *PanelA(stages + i / T::kDepth * T::kStageFloats)
           .At(lines_a, i % T::kDepth) = 1;
    }
  }
  __syncthreads();

  const BlockMemory block = {offsets, lines_a, lines_b, stages};
  T tile;
  if constexpr (T::kLoaders == 0) {
    RunPipeline<true, true>(args, block, tile);
  } else if (thread < T::kWorkers) {
    RunPipeline<false, true>(args, block, tile);
  } else {
    RunPipeline<true, false>(args, block, tile);
  }

  __syncthreads();
  if (thread < T::kWorkers) tile.ShareSums(stages);
  __syncthreads();
  Output out = args.out;
  if constexpr (Chains::kMany) {
    // Telling the compiler that these are unused leaves their code out.
    out = {.data = out.data + blockIdx.y * out.rows * out.row_stride,
           .rows = out.rows,
           .columns = out.columns,
           .row_stride = out.row_stride,
           .in_fours = out.in_fours};
  }
  if (out.in_fours) {
    StoreTile<T::kRows, T::kColumns, T::kSumPitch, T::kThreads, 4>(
        out, first_row, first_column, stages);
  } else {
    StoreTile<T::kRows, T::kColumns, T::kSumPitch, T::kThreads, 1>(
        out, first_row, first_column, stages);
  }
}

// Launches TileMatMul with kTiles[tile], and `parts` blocks for each tile.
template <Order kOrderA, Order kOrderB, int kTile = 0, typename Chains>
void LaunchTiles(Queue& queue, int tile, int parts,
                 TileMatMulArgs<Chains> args) {
  if constexpr (kTile + 1 < kTileCount) {
    if (tile > kTile)
      return LaunchTiles<kOrderA, kOrderB, kTile + 1>(queue, tile, parts, args);
  }
  using T = Tile<kTile, kOrderA, kOrderB>;
  static_assert(T::SharedBytes(T::kStages) <= 99 << 10,
                "more than some GPUs give a block");
  int stages = T::kStages;
  if constexpr (!Chains::kMany) {
    // A short chain leaves stages unused, and the room goes to more blocks.
    stages = std::min<int64_t>(stages,
                               DivideRoundingUp(args.chains.terms, T::kDepth));
  }
  args.out.in_fours = args.out.ComesInFours();
  const unsigned across = DivideRoundingUp(args.out.columns, T::kColumns);
  const dim3 blocks(DivideRoundingUp(args.out.rows, T::kRows) * across, parts);
  Launch(queue, TileMatMul<T, Chains>,
         {blocks, T::kThreads, T::SharedBytes(stages)}, args, across);
}

}  // namespace lockstep::cuda
