// The inner kernel of the CPU's matrix multiplication: one block of the result,
// on one thread. matmul.h cuts a call into such blocks.
#pragma once

#include <cstdint>

#include "common/kernels/portable/matmul.h"
#include "hwy/aligned_allocator.h"

namespace lockstep::cpu {

// A block takes b a slab at a time, which stays in the second-level cache.
inline constexpr int64_t kBlockColumns = 128;
inline constexpr int64_t kChunkTerms = 384;
// The most rows in a block with more than kChunkTerms terms, whose unfinished
// sums wait in the workspace between chunks. It has room for 384 and a bias.
inline constexpr int64_t kLongBlockRows = 390;
// Rows that are computed together; blocks are best cut at multiples.
inline constexpr int64_t kTileRows = 6;

// One thread's scratch memory.
struct Workspace {
  hwy::AlignedFreeUniquePtr<float[]> packed =
      hwy::AllocateAligned<float>(kChunkTerms * kBlockColumns);
  // One level for each pending subtree, and one for a chain in progress.
  hwy::AlignedFreeUniquePtr<float[]> sums = hwy::AllocateAligned<float>(
      (kMaxLaneLevels + 2) * kLongBlockRows * kBlockColumns);
};

// A rectangle of a MatMul or a WeightGradient.
struct Block {
  // Its `k` is not used, and a row `m` is the row of ones.
  const MatMulArgs* matmul = nullptr;
  int64_t out_stride = 0;
  int64_t row_begin = 0;
  int64_t row_end = 0;
  int64_t column_begin = 0;
  int64_t column_end = 0;
  int64_t bias_stride = 1;
  // Whether the operands are too large to be in the cache already.
  bool prefetches = false;
  // Chain c takes terms [bounds[c], bounds[c + 1]). The chains, a power of two
  // of them, are added as a tree.
  const int64_t* bounds = nullptr;
  int chains = 1;
  bool carry = false;  // Whether the one chain starts from the output.
  // If set, b is packed here and not in the workspace: [terms, kBlockColumns]
  // for each kBlockColumns of its columns.
  float* kept = nullptr;
  bool is_packed = false;  // By an earlier block with the same b and columns.
};

void MultiplyBlock(const Block& block, Workspace& workspace);

}  // namespace lockstep::cpu
