// The table of kernels. Each is a struct in portable/ that holds a call's
// arguments and the kernel's portable definition: plain scalar code that fixes
// the order of its operations. Every device can run that code, and a tuned
// kernel that takes its place must give the same bits. That is why a run's
// result does not depend on the hardware. Only which NaN a call gives is open.
//
// A kernel's struct has:
//
//   tasks()             how many parts the work has. They may run in any order,
//                       or all at once.
//   Run(task)           does one of them.
//   stages()            optional. All tasks then run once for each stage in
//                       turn, as Run(task, stage).
//   values_per_task()   a rough cost, unless the CPU has a tuned kernel.
//
// Pointers are to device memory, arrays are dense and row-major unless said
// otherwise, and outputs overlap no input. No value in an array can make a
// kernel read or write outside its arrays. The comments use two terms:
//
// - A "chain" is a dot product in a fixed order. It starts from +0 and takes in
//   its terms one by one, each with one fused multiply-add.
// - back(g) is the gradient g after the call's ActivationGradient.
#pragma once

#include <variant>

#include "common/kernels/portable/elementwise.h"
#include "common/kernels/portable/grouped.h"
#include "common/kernels/portable/gru.h"
#include "common/kernels/portable/images.h"
#include "common/kernels/portable/lookups.h"
#include "common/kernels/portable/lstm.h"
#include "common/kernels/portable/matmul.h"
#include "common/kernels/portable/reductions.h"
#include "common/kernels/portable/softmax.h"
#include "common/kernels/portable/tokens.h"

namespace lockstep {

using Kernel = std::variant<
    MapArgs, CopyArgs, RangeArgs, DropoutArgs, UniformArgs, MatMulArgs,
    BatchMatMulArgs, WeightGradientArgs, GroupedMatMulArgs,
    GroupedWeightGradientArgs, GatherArgs, ScatterArgs, SumUsesArgs,
    GatherBackwardArgs, PackedMatMulArgs, ReduceArgs, LaneTotalArgs,
    NormalizeArgs, NormalizeBackwardArgs, SoftmaxArgs, SoftmaxBackwardArgs,
    CrossEntropyArgs, MaskScoresArgs, PackTokensArgs, AttentionArgs,
    AttentionBackwardArgs, PadArgs, PoolArgs, PoolBackwardArgs, LstmForwardArgs,
    LstmBackwardArgs, GruForwardArgs, GruBackwardArgs>;

template <typename Args>
concept HasStages = requires(const Args& args) { args.stages(); };

// These two let a device treat kernels with and without stages alike.
template <typename Args>
int StagesOf(const Args& args) {
  if constexpr (HasStages<Args>) {
    return args.stages();
  } else {
    return 1;
  }
}

template <typename Args>
LOCKSTEP_PORTABLE void RunTask(const Args& args, int64_t task,
                               [[maybe_unused]] int stage) {
  if constexpr (HasStages<Args>) {
    args.Run(task, stage);
  } else {
    args.Run(task);
  }
}

}  // namespace lockstep
