// The tuned reductions and normalization.
#include <algorithm>
#include <cmath>

#include "common/kernels/cpu/tuned.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/reductions.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "common/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<double> kDoubles;
using Doubles = hn::Vec<decltype(kDoubles)>;

// Adds a vector of floats, or their squares, to two vectors of sums.
template <bool kSquares>
HWY_INLINE void Accumulate(Real terms, Doubles& low, Doubles& high) {
  const Doubles first = hn::PromoteLowerTo(kDoubles, terms);
  const Doubles second = hn::PromoteUpperTo(kDoubles, terms);
  low = low + (kSquares ? first * first : first);
  high = high + (kSquares ? second * second : second);
}

// SumAlong, for `terms(index, Whole or Part)`.
template <bool kSquares = false, typename Terms>
HWY_INLINE double SumOfVectors(int64_t count, const Terms& terms) {
  constexpr int kVectors = kAccumulators / kWidth;
  Doubles sums[2 * kVectors];
  for (Doubles& sum : sums) sum = hn::Zero(kDoubles);
  int64_t i = 0;
  while (i + kAccumulators <= count) {
    for (int v = 0; v < kVectors; ++v, i += kWidth)
      Accumulate<kSquares>(terms(i, Whole{}), sums[2 * v], sums[2 * v + 1]);
  }
  for (int v = 0; v < kVectors; ++v, i += kWidth) {
    if (i >= count) continue;
    const auto left = static_cast<size_t>(std::min(count - i, kWidth));
    Accumulate<kSquares>(
        hn::IfThenElseZero(hn::FirstN(kReals, left), terms(i, Part{left})),
        sums[2 * v], sums[2 * v + 1]);
  }
  double each[kAccumulators];
  for (int v = 0; v < 2 * kVectors; ++v)
    hn::StoreU(sums[v], kDoubles, each + v * kWidth / 2);
  return AddHalves(each);
}

template <typename Terms>
HWY_INLINE float MeanOfVectors(int64_t count, const Terms& terms) {
  return static_cast<float>(SumOfVectors(count, terms) / count);
}

// Writes one of the results, with all its columns, from `count` positions that
// start at the element `first`.
template <bool kSquares>
void AddBlock(const ReduceArgs& args, int64_t first, int64_t count, float* to) {
  const auto terms = [x = args.x + first, times = args.times, first](
                         int64_t i, auto access) HWY_ATTR {
    const Real value = access.Load(x + i);
    return times == nullptr ? value : value * access.Load(times + first + i);
  };
  if (args.columns == 1) {
    *to = args.Result(SumOfVectors<kSquares>(count, terms));
    return;
  }
  // So many columns are summed at once that memory is read nearly in order.
  constexpr int64_t kColumns = 256;
  for (int64_t column = 0; column < args.columns; column += kColumns) {
    const int64_t width = std::min(kColumns, args.columns - column);
    HWY_ALIGN double sums[kColumns];
    std::fill_n(sums, hwy::RoundUpTo(width, kWidth), 0.0);
    for (int64_t t = 0; t < count; ++t) {
      ForEachVector(0, width, [&](int64_t j, auto access) HWY_ATTR {
        Doubles low = hn::Load(kDoubles, sums + j);
        Doubles high = hn::Load(kDoubles, sums + j + kWidth / 2);
        Accumulate<kSquares>(terms(t * args.columns + column + j, access), low,
                             high);
        hn::Store(low, kDoubles, sums + j);
        hn::Store(high, kDoubles, sums + j + kWidth / 2);
      });
    }
    for (int64_t j = 0; j < width; ++j) to[column + j] = args.Result(sums[j]);
  }
}

}  // namespace

// Covers the results [begin, end), each with all its columns.
void ReduceOnTarget(int64_t begin, int64_t end, ReduceArgs args) {
  for (int64_t result = begin; result < end; ++result) {
    const auto [first, count] = args.Positions(result);
    float* const to = args.out + result * args.columns;
    switch (args.reduction) {
      case Reduction::kSum:
        AddBlock<false>(args, first, count, to);
        break;
      case Reduction::kNorm:
        AddBlock<true>(args, first, count, to);
        break;
      case Reduction::kMax:
        for (int64_t i = 0; i < args.columns; ++i)
          args.Run(result * args.columns + i);
        break;
    }
  }
}

void NormalizeOnTarget(int64_t begin, int64_t end, NormalizeArgs args) {
  for (int64_t vector = begin; vector < end; ++vector) {
    const float* const x = args.x + vector * args.width;
    const Real mean =
        Splat(MeanOfVectors(args.width, [&](int64_t j, auto access) HWY_ATTR {
          return access.Load(x + j);
        }));
    const float variance =
        MeanOfVectors(args.width, [&](int64_t j, auto access) HWY_ATTR {
          const Real deviation = access.Load(x + j) - mean;
          return deviation * deviation;
        });
    args.scales[vector] = 1 / std::sqrt(variance + args.epsilon);
    const Real scale = Splat(args.scales[vector]);
    ForEachVector(0, args.width, [&](int64_t j, auto access) HWY_ATTR {
      access.Store((access.Load(x + j) - mean) * scale,
                   args.y + vector * args.width + j);
    });
  }
}

void NormalizeBackwardOnTarget(int64_t begin, int64_t end,
                               NormalizeBackwardArgs args) {
  for (int64_t vector = begin; vector < end; ++vector) {
    const float* const y = args.y + vector * args.width;
    const float* const dy = args.dy + vector * args.width;
    const Real shift =
        Splat(MeanOfVectors(args.width, [&](int64_t j, auto access) HWY_ATTR {
          return access.Load(dy + j);
        }));
    const Real tilt =
        Splat(MeanOfVectors(args.width, [&](int64_t j, auto access) HWY_ATTR {
          return access.Load(dy + j) * access.Load(y + j);
        }));
    const Real scale = Splat(args.scales[vector]);
    ForEachVector(0, args.width, [&](int64_t j, auto access) HWY_ATTR {
      access.Store(
          (access.Load(dy + j) - shift - access.Load(y + j) * tilt) * scale,
          args.dx + vector * args.width + j);
    });
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(ReduceOnTarget);
HWY_EXPORT(NormalizeOnTarget);
HWY_EXPORT(NormalizeBackwardOnTarget);

void RunTuned(Threads& threads, const ReduceArgs& args) {
  threads.Split(args.outer * BlocksOf(args.size, args.block),
                args.block * args.columns * kCopyCost,
                HWY_DYNAMIC_POINTER(ReduceOnTarget), args);
}

void RunTuned(Threads& threads, const NormalizeArgs& args) {
  threads.Split(args.vectors, args.width * kFormulaCost,
                HWY_DYNAMIC_POINTER(NormalizeOnTarget), args);
}

void RunTuned(Threads& threads, const NormalizeBackwardArgs& args) {
  threads.Split(args.vectors, args.width * kFormulaCost,
                HWY_DYNAMIC_POINTER(NormalizeBackwardOnTarget), args);
}

}  // namespace lockstep::cpu
#endif
