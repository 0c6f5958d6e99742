#include "common/kernels/cpu/portable.h"

#include <algorithm>

#include "common/kernels/cpu/tuned.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/portable.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

// The kernels that pick rows by their ids spend their time waiting for memory,
// unless the rows of a later task are asked for in good time.
constexpr int64_t kTasksAhead = 32;

void PrefetchRow(const float* row, int64_t width) {
  // The CPU follows a longer row by itself.
  for (int64_t j = 0; j < std::min<int64_t>(width, 64); j += 16)
    __builtin_prefetch(row + j, /*rw=*/0, /*locality=*/2);
}

void Prefetch(const GatherArgs& args, int64_t task) {
  PrefetchRow(args.RowOf(task), args.width);
}

void Prefetch(const SumUsesArgs& args, int64_t task) {
  const int64_t end = EntryOf(args.starts[task + 1], args.uses + 1);
  for (int64_t use = EntryOf(args.starts[task], args.uses + 1); use < end;
       ++use) {
    PrefetchRow(args.dy + EntryOf(args.places[use], args.dy_rows) * args.width,
                args.width);
  }
}

// Flattening is what compiles the definition for this target. The copy of the
// arguments tells the compiler that no store changes them.
template <typename Args>
HWY_FLATTEN void RunTasks(int64_t begin, int64_t end, int stage, Args args) {
  for (int64_t task = begin; task < end; ++task) {
    if constexpr (requires { Prefetch(args, task); }) {
      if (task + kTasksAhead < end) Prefetch(args, task + kTasksAhead);
    }
    RunTask(args, task, stage);
  }
}

struct Runner {
  template <IsTuned Args>
  void operator()(const Args& /*args*/) const {}

  template <typename Args>
  void operator()(const Args& args) const {
    for (int stage = 0; stage < StagesOf(args); ++stage) {
      pool.Split(args.tasks(), args.values_per_task() * kCopyCost,
                 [&](int64_t begin, int64_t end, int /*thread*/)
                     HWY_ATTR { RunTasks(begin, end, stage, args); });
    }
  }

  ThreadPool& pool;
};

}  // namespace

void RunPortableOnTarget(ThreadPool& pool, const Kernel& kernel) {
  std::visit(Runner{pool}, kernel);
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(RunPortableOnTarget);

void RunPortable(ThreadPool& pool, const Kernel& kernel) {
  HWY_DYNAMIC_DISPATCH(RunPortableOnTarget)(pool, kernel);
}

}  // namespace lockstep::cpu
#endif
