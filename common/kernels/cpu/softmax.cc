// The tuned softmax and cross-entropy.
#include <algorithm>

#include "common/kernels/cpu/tuned.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/softmax.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "common/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

// It may differ from the definition's in the sign of a zero, which no result
// shows.
float MaxOf(const float* x, int64_t width) {
  Real maxima = Splat(x[0]);
  int64_t j = 0;
  for (; j + kWidth <= width; j += kWidth)
    maxima = Larger(maxima, Whole{}.Load(x + j));
  float max = hn::ReduceMax(kReals, maxima);
  for (; j < width; ++j) max = scalar::Larger(max, x[j]);
  return max;
}

// Calls `keep(index, access, terms)` for the terms of the sum.
template <typename Keep>
HWY_INLINE SoftmaxScale ScaleOf(const float* x, int64_t width,
                                const Keep& keep) {
  SoftmaxScale scale = {MaxOf(x, width), 0};
  ForEachVector(0, width, [&](int64_t j, auto access) HWY_ATTR {
    const Real vector = ExpOfNegative(access.Load(x + j) - Splat(scale.max));
    keep(j, access, vector);
    const Floats terms(vector);
    for (int64_t i = 0; i < std::min(kWidth, width - j); ++i)
      scale.sum += terms.at[i];
  });
  return scale;
}

HWY_INLINE Real Probability(Real x, SoftmaxScale scale) {
  return ExpOfNegative(x - Splat(scale.max)) / Splat(scale.sum);
}

}  // namespace

void SoftmaxOnTarget(int64_t begin, int64_t end, SoftmaxArgs args) {
  const int64_t width = args.width;
  for (int64_t first = begin * width; first < end * width; first += width) {
    float* const y = args.y + first;
    const SoftmaxScale scale =
        ScaleOf(args.x + first, width,
                [&](int64_t j, auto access, Real terms)
                    HWY_ATTR { access.Store(terms, y + j); });
    ForEachVector(0, width, [&](int64_t j, auto access) HWY_ATTR {
      access.Store(access.Load(y + j) / Splat(scale.sum), y + j);
    });
  }
}

void SoftmaxBackwardOnTarget(int64_t begin, int64_t end,
                             SoftmaxBackwardArgs args) {
  const int64_t width = args.width;
  for (int64_t first = begin * width; first < end * width; first += width) {
    float mean = 0;
    for (int64_t i = first; i < first + width; ++i)
      mean = scalar::Fma(args.y[i], args.dy[i], mean);
    ForEachVector(first, first + width, [&](int64_t i, auto access) HWY_ATTR {
      const Real slope =
          access.Load(args.y + i) * (access.Load(args.dy + i) - Splat(mean));
      access.Store(Backpropagate(args.activation_gradient, i, access, slope),
                   args.dx + i);
    });
  }
}

void CrossEntropyOnTarget(int64_t begin, int64_t end, CrossEntropyArgs args) {
  for (int64_t vector = begin; vector < end; ++vector) {
    const int64_t first = vector * args.width;
    const float* const x = args.logits + first;
    const auto label =
        static_cast<uint32_t>(EntryOf(args.labels[vector], args.width));
    const SoftmaxScale scale = ScaleOf(x, args.width, [](auto...) HWY_ATTR {});
    if (args.dy == nullptr) {
      args.out[vector] = scale.CrossEntropy(x[label]);
      continue;
    }
    ForEachVector(0, args.width, [&](int64_t j, auto access) HWY_ATTR {
      const Mask is_label =
          hn::RebindMask(kReals, hn::Iota(kBits, j) == SplatBits(label));
      const Real slope = Probability(access.Load(x + j), scale) -
                         Select(is_label, Splat(1), Splat(0));
      access.Store(Backpropagate(args.activation_gradient, first + j, access,
                                 slope * Splat(args.dy[vector])),
                   args.out + first + j);
    });
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(SoftmaxOnTarget);
HWY_EXPORT(SoftmaxBackwardOnTarget);
HWY_EXPORT(CrossEntropyOnTarget);

void RunTuned(Threads& threads, const SoftmaxArgs& args) {
  threads.Split(args.vectors, args.width * kFormulaCost,
                HWY_DYNAMIC_POINTER(SoftmaxOnTarget), args);
}

void RunTuned(Threads& threads, const SoftmaxBackwardArgs& args) {
  threads.Split(args.vectors, args.width * kFormulaCost,
                HWY_DYNAMIC_POINTER(SoftmaxBackwardOnTarget), args);
}

void RunTuned(Threads& threads, const CrossEntropyArgs& args) {
  threads.Split(args.vectors, args.width * kFormulaCost,
                HWY_DYNAMIC_POINTER(CrossEntropyOnTarget), args);
}

}  // namespace lockstep::cpu
#endif
