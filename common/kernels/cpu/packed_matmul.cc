// The tuned product of packed rows and a kernel.
#include <span>

#include "common/kernels/cpu/tuned.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/packed_matmul.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "common/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

void PackedMatMulOnTarget(int64_t begin, int64_t end,
                          const PackedMatMulArgs& args) {
  const std::span segments(args.segments, args.segment_count);
  for (int64_t row = begin; row < end; ++row) {
    ForEachVector(0, args.n, [&](int64_t j, auto access) HWY_ATTR {
      const float* x = args.x + row * args.packed_width;
      const float* kernel = args.kernel + j;
      float* const out = args.out + row * args.n + j;
      Real sum = args.carry ? access.Load(out) : Splat(0);
      for (const PackedSegment& segment : segments) {
        for (int64_t i = 0; i < segment.plain; ++i, kernel += args.n)
          sum = Fma(Splat(*x++), access.Load(kernel), sum);
        if (segment.one_hot == 0) continue;
        const int64_t entry = EntryOf(*x++, segment.one_hot, -1);
        if (entry >= 0) sum = sum + access.Load(kernel + entry * args.n);
        kernel += segment.one_hot * args.n;
      }
      sum = sum + Splat(0);
      if (args.bias != nullptr) sum = sum + access.Load(args.bias + j);
      access.Store(Activate(args.activation, sum), out);
    });
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(PackedMatMulOnTarget);

void RunTuned(Threads& threads, const PackedMatMulArgs& args) {
  threads.Split(args.rows, args.packed_width * args.n * kCopyCost,
                HWY_DYNAMIC_POINTER(PackedMatMulOnTarget), args);
}

}  // namespace lockstep::cpu
#endif
