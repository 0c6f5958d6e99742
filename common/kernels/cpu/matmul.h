// The CPU's tuned matrix products.
#pragma once

#include <vector>

#include "common/kernels/cpu/matmul_block.h"
#include "common/kernels/cpu/thread_pool.h"
#include "common/kernels/portable/grouped.h"
#include "common/kernels/portable/matmul.h"

namespace lockstep::cpu {

// Cuts matrix multiplications into blocks and spreads them over a pool's
// threads. The cut never changes a result: each element's chain stays in one
// block.
class MatMulScheduler {
 public:
  explicit MatMulScheduler(ThreadPool& pool)
      : pool_(pool), workspaces_(pool.threads()), kept_(pool.threads()) {}

  void MatMul(const MatMulArgs& args);
  void BatchMatMul(const BatchMatMulArgs& args);
  void WeightGradient(const WeightGradientArgs& args);
  void GroupedMatMul(const GroupedMatMulArgs& args);
  void GroupedWeightGradient(const GroupedWeightGradientArgs& args);

  // Computes a MatMul inside a task that `thread` is running. The rows of
  // `out` are `out_stride` apart. With `same_b`, b is as in the thread's last
  // call, and is not packed again.
  void MatMulInTask(const MatMulArgs& args, int64_t out_stride, int thread,
                    bool same_b);

 private:
  // Computes `product` over the terms of the lanes in `args`. `with_ones` adds
  // a row of ones to its `a`.
  void SumOverLanes(const WeightGradientArgs& args, const MatMulArgs& product,
                    bool with_ones);

  ThreadPool& pool_;
  std::vector<Workspace> workspaces_;
  std::vector<hwy::AlignedVector<float>> kept_;  // Each thread's packed b.
  // The results of subtrees that different threads compute. Grows during the
  // first step only.
  std::vector<float> subtree_sums_;
};

}  // namespace lockstep::cpu
