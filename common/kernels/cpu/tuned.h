// The kernels that the CPU has tuned code for. Any other kernel runs its
// portable definition, through portable.h.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "common/kernels/cpu/matmul.h"
#include "common/kernels/cpu/thread_pool.h"
#include "common/kernels/kernel.h"

namespace lockstep::cpu {

// Rough costs of one element, in the pool's unit, for choosing thread counts.
inline constexpr int64_t kCopyCost = 8;
inline constexpr int64_t kFormulaCost = 30;

// Whether the rows [begin, end) of a recurrent kernel all skip `step`.
template <typename Tape>
bool AllSkip(const Tape& tape, int64_t begin, int64_t end, int step) {
  for (int64_t row = begin; row < end; ++row) {
    if (!tape.Skips(row * tape.steps + step)) return false;
  }
  return true;
}

// A CPU device's threads, and the scratch memory that its kernels keep from
// call to call. That memory grows during the first step only.
struct Threads {
  explicit Threads(int count)
      : pool(count),
        matmuls(pool),
        table_rows(count),
        attention_scores(count) {}

  // Covers [0, count) with calls of `kernel(begin, end, args)`.
  template <typename Part, typename Args>
  void Split(int64_t count, int64_t cost_each, Part kernel, const Args& args) {
    pool.Split(count, cost_each,
               [&](int64_t begin, int64_t end, int /*thread*/) {
                 kernel(begin, end, args);
               });
  }

  ThreadPool pool;
  MatMulScheduler matmuls;
  // For a table's gradient: each id's entry and its place in the batch, and
  // each thread's unfinished sums.
  std::vector<std::pair<int64_t, int64_t>> table_uses;
  std::vector<std::vector<float>> table_rows;
  std::vector<std::vector<float>> attention_scores;  // For each thread.
};

void RunTuned(Threads& threads, const MapArgs& args);
void RunTuned(Threads& threads, const CopyArgs& args);
void RunTuned(Threads& threads, const DropoutArgs& args);
void RunTuned(Threads& threads, const MatMulArgs& args);
void RunTuned(Threads& threads, const BatchMatMulArgs& args);
void RunTuned(Threads& threads, const WeightGradientArgs& args);
void RunTuned(Threads& threads, const GroupedMatMulArgs& args);
void RunTuned(Threads& threads, const GroupedWeightGradientArgs& args);
void RunTuned(Threads& threads, const GatherBackwardArgs& args);
void RunTuned(Threads& threads, const PackedMatMulArgs& args);
void RunTuned(Threads& threads, const ReduceArgs& args);
void RunTuned(Threads& threads, const NormalizeArgs& args);
void RunTuned(Threads& threads, const NormalizeBackwardArgs& args);
void RunTuned(Threads& threads, const SoftmaxArgs& args);
void RunTuned(Threads& threads, const SoftmaxBackwardArgs& args);
void RunTuned(Threads& threads, const CrossEntropyArgs& args);
void RunTuned(Threads& threads, const AttentionArgs& args);
void RunTuned(Threads& threads, const AttentionBackwardArgs& args);
void RunTuned(Threads& threads, const PadArgs& args);
void RunTuned(Threads& threads, const PoolArgs& args);
void RunTuned(Threads& threads, const PoolBackwardArgs& args);
void RunTuned(Threads& threads, const LstmForwardArgs& args);
void RunTuned(Threads& threads, const LstmBackwardArgs& args);
void RunTuned(Threads& threads, const GruForwardArgs& args);
void RunTuned(Threads& threads, const GruBackwardArgs& args);

template <typename Args>
concept IsTuned =
    requires(Threads& threads, const Args& args) { RunTuned(threads, args); };

}  // namespace lockstep::cpu
