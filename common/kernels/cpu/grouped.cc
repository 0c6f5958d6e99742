// The tuned products of a grouped convolution. Where each group is a single
// column, as in a depthwise convolution, a vector holds neighbouring groups.
// Wider groups go through the matrix product.
#include <algorithm>

#include "common/kernels/cpu/tuned.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/grouped.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "common/kernels/cpu/vector_math-inl.h"

#ifndef LOCKSTEP_GROUPED_ONCE_
#define LOCKSTEP_GROUPED_ONCE_
namespace lockstep::cpu {

// The most pixels in a depthwise window, whose offsets lie on the stack.
constexpr int64_t kMaxTaps = 1024;
// Pixels whose offsets are found at once, and which then stay in the cache.
constexpr int64_t kPixelRun = 64;
// Channels and taps of a weight gradient that one task sums.
constexpr int64_t kTaskChannels = 64;
constexpr int64_t kTaskTaps = 9;

}  // namespace lockstep::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

// Divides only where the innermost digit starts again.
void FillOffsets(const Axis& axis, int64_t first, int64_t count,
                 int64_t* offsets) {
  for (int64_t i = 0; i < count;) {
    int64_t offset = axis.Offset(first + i);
    const int64_t end =
        std::min(count, i + axis.inner_size - (first + i) % axis.inner_size);
    for (; i < end; ++i, offset += axis.inner_stride) offsets[i] = offset;
  }
}

// Where the terms of a depthwise product lie in its two factors.
struct Taps {
  int64_t a[kMaxTaps];
  int64_t b[kMaxTaps];
};

// Computes kPixels rows of the result, from `row` on. Their chains are
// independent, which hides the latency of each.
template <int kPixels>
HWY_INLINE void ConvolvePixels(const GroupedMatMulArgs& args, const Taps& taps,
                               int64_t row, const int64_t* pixels) {
  const MatMulArgs& first = args.first;
  ForEachVector(0, args.groups, [&](int64_t c, auto access) HWY_ATTR {
    Real sums[kPixels];
    HWY_UNROLL(8)
    for (int p = 0; p < kPixels; ++p) sums[p] = Splat(0);
    for (int64_t t = 0; t < first.k; ++t) {
      const Real weight = access.Load(first.b.data + taps.b[t] + c);
      const float* const a = first.a.data + taps.a[t] + c;
      HWY_UNROLL(8)
      for (int p = 0; p < kPixels; ++p)
        sums[p] = Fma(access.Load(a + pixels[p]), weight, sums[p]);
    }
    // As in AddBias.
    const Real bias = first.bias == nullptr
                          ? Splat(0)
                          : access.Load(first.bias + c) + Splat(0);
    HWY_UNROLL(8)
    for (int p = 0; p < kPixels; ++p)
      access.Store(sums[p] + bias, first.out + (row + p) * args.groups + c);
  });
}

// The sums of one task of a weight gradient: its taps, and then the bias.
struct TapSums {
  HWY_ALIGN float at[kTaskTaps + 1][kTaskChannels];
};

// The part of a weight gradient that one task sums.
struct TapBlock {
  int64_t first_channel;
  int64_t channels;
  // Taps beyond the window repeat its last, and their sums are dropped.
  int64_t offsets[kTaskTaps];
};

// Takes the terms [begin, end) into the chains in `sums`.
void AddTerms(const GroupedWeightGradientArgs& args, const TapBlock& block,
              int64_t begin, int64_t end, TapSums& sums) {
  const WeightGradientArgs& first = args.first;
  int64_t pixels[kPixelRun];
  for (; begin < end; begin += kPixelRun) {
    const int64_t count = std::min(kPixelRun, end - begin);
    FillOffsets(first.a.columns, begin, count, pixels);
    ForEachVector(0, block.channels, [&](int64_t c, auto access) HWY_ATTR {
      const float* const x = first.a.data + block.first_channel + c;
      const float* dy = first.b + begin * args.groups + block.first_channel + c;
      Real chains[kTaskTaps + 1];
      HWY_UNROLL(10)
      for (int i = 0; i <= kTaskTaps; ++i)
        chains[i] = hn::Load(kReals, sums.at[i] + c);
      for (int64_t t = 0; t < count; ++t) {
        const Real gradient = access.Load(dy + t * args.groups);
        HWY_UNROLL(9)
        for (int i = 0; i < kTaskTaps; ++i) {
          chains[i] = Fma(access.Load(x + pixels[t] + block.offsets[i]),
                          gradient, chains[i]);
        }
        chains[kTaskTaps] = chains[kTaskTaps] + gradient;
      }
      HWY_UNROLL(10)
      for (int i = 0; i <= kTaskTaps; ++i)
        hn::Store(chains[i], kReals, sums.at[i] + c);
    });
  }
}

}  // namespace

void DepthwiseOnTarget(int64_t begin, int64_t end, GroupedMatMulArgs args) {
  constexpr int kTogether = 8;
  const MatMulArgs& first = args.first;
  Taps taps;
  FillOffsets(first.a.columns, 0, first.k, taps.a);
  FillOffsets(first.b.rows, 0, first.k, taps.b);
  const bool is_linear =
      first.activation.kind == Activation::kLinear &&
      first.activation_gradient.activation.kind == Activation::kLinear;
  int64_t pixels[kPixelRun];
  for (; begin < end; begin += kPixelRun) {
    const int64_t count = std::min(kPixelRun, end - begin);
    FillOffsets(first.a.rows, begin, count, pixels);
    int64_t i = 0;
    for (; i + kTogether <= count; i += kTogether)
      ConvolvePixels<kTogether>(args, taps, begin + i, pixels + i);
    for (; i < count; ++i) ConvolvePixels<1>(args, taps, begin + i, pixels + i);
    if (is_linear) continue;
    ForEachVector(begin * args.groups, (begin + count) * args.groups,
                  [&](int64_t at, auto access) HWY_ATTR {
                    const Real y =
                        Activate(first.activation, access.Load(first.out + at));
                    access.Store(
                        Backpropagate(first.activation_gradient, at, access, y),
                        first.out + at);
                  });
  }
}

// Sums up to kTaskTaps rows of the result, for the channels [begin, end). The
// task that has the first tap also has the bias.
void DepthwiseWeightGradientOnTarget(int64_t first_tap, int64_t begin,
                                     int64_t end,
                                     GroupedWeightGradientArgs args) {
  const WeightGradientArgs& first = args.first;
  const SummedLanes& lanes = first.lanes;
  const int64_t taps = std::min(kTaskTaps, first.m - first_tap);
  TapBlock block = {.first_channel = begin, .channels = end - begin};
  for (int64_t i = 0; i < kTaskTaps; ++i)
    block.offsets[i] = first.a.rows.Offset(first_tap + std::min(i, taps - 1));
  const auto for_each_result = [&](TapSums& sums, const auto& visit) HWY_ATTR {
    const auto visit_row = [&](float* from, int64_t row) HWY_ATTR {
      for (int64_t c = begin; c < end; ++c)
        visit(from[c - begin], first.out[row * args.groups + c]);
    };
    for (int64_t i = 0; i < taps; ++i) visit_row(sums.at[i], first_tap + i);
    if (first.with_bias && first_tap == 0)
      visit_row(sums.at[kTaskTaps], first.m);
  };

  // As in SummedLanes::Sum.
  TapSums waiting[kMaxLaneLevels + 1];
  int depth = 0;
  for (int lane = 0; lane < lanes.subtree.count; ++lane, ++depth) {
    waiting[depth] = {};
    if (lanes.carry) {
      for_each_result(waiting[depth],
                      [](float& sum, float& out) HWY_ATTR { sum = out; });
    }
    const int at = lanes.subtree.first + lane;
    AddTerms(args, block, lanes.Start(at) * first.terms_per_row,
             lanes.Start(at + 1) * first.terms_per_row, waiting[depth]);
    for (int digits = lane; digits % 2 == 1; digits /= 2, --depth) {
      for (int i = 0; i <= kTaskTaps; ++i) {
        for (int c = 0; c < kTaskChannels; ++c)
          waiting[depth - 1].at[i][c] += waiting[depth].at[i][c];
      }
    }
  }
  for_each_result(waiting[0],
                  [](float& sum, float& out) HWY_ATTR { out = sum + 0.0F; });
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(DepthwiseOnTarget);
HWY_EXPORT(DepthwiseWeightGradientOnTarget);

void RunTuned(Threads& threads, const GroupedMatMulArgs& args) {
  const MatMulArgs& first = args.first;
  if (first.n != 1 || args.a_step != 1 || args.b_step != 1 ||
      first.k > kMaxTaps) {
    threads.matmuls.GroupedMatMul(args);
    return;
  }
  threads.Split(first.m, args.groups * (4 * first.k + kCopyCost),
                HWY_DYNAMIC_POINTER(DepthwiseOnTarget), args);
}

void RunTuned(Threads& threads, const GroupedWeightGradientArgs& args) {
  const WeightGradientArgs& first = args.first;
  if (first.n != 1 || args.a_step != 1 || first.m == 0) {
    threads.matmuls.GroupedWeightGradient(args);
    return;
  }
  // Narrower tasks give every thread one, down to a cache line of channels.
  constexpr int64_t kLineFloats = 16;
  const int64_t tap_blocks = hwy::DivCeil(first.m, kTaskTaps);
  int64_t width = kTaskChannels;
  while (width > kLineFloats && tap_blocks * hwy::DivCeil(args.groups, width) <
                                    threads.pool.threads()) {
    width /= 2;
  }
  threads.pool.Run(tap_blocks * hwy::DivCeil(args.groups, width),
                   [&](int64_t task, int /*thread*/) {
                     const int64_t begin = task / tap_blocks * width;
                     HWY_DYNAMIC_DISPATCH(DepthwiseWeightGradientOnTarget)(
                         task % tap_blocks * kTaskTaps, begin,
                         std::min(begin + width, args.groups), args);
                   });
}

}  // namespace lockstep::cpu
#endif
