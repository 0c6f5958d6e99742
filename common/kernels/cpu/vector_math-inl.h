// The formulas of formulas/all-inl.h on Highway vectors, compiled once per
// target.
#if defined(LOCKSTEP_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_VECTOR_MATH_INL_H_
#undef LOCKSTEP_VECTOR_MATH_INL_H_
#else
#define LOCKSTEP_VECTOR_MATH_INL_H_
#endif

#include <cmath>
#include <cstdint>

#include "common/kernels/formulas/float64.h"
#include "common/kernels/formulas/functions.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kReals;
inline constexpr hn::ScalableTag<uint32_t> kBits;
// Floats in a vector. "Lane" means something else in this project.
inline constexpr int64_t kWidth = hn::MaxLanes(kReals);

using Real = hn::Vec<decltype(kReals)>;
using Bits = hn::Vec<decltype(kBits)>;
using Mask = hn::Mask<decltype(kReals)>;
using hn::Abs;
using hn::Sqrt;

HWY_INLINE Real Splat(float x) { return hn::Set(kReals, x); }
HWY_INLINE Bits SplatBits(uint32_t x) { return hn::Set(kBits, x); }
HWY_INLINE Real Select(Mask test, Real yes, Real no) {
  return hn::IfThenElse(test, yes, no);
}
HWY_INLINE Mask IsNan(Real x) { return hn::IsNaN(x); }
HWY_INLINE Bits ToBits(Real x) { return hn::BitCast(kBits, x); }
HWY_INLINE Real FromBits(Bits x) { return hn::BitCast(kReals, x); }
template <int kShift>
HWY_INLINE Bits Left(Bits x) {
  return hn::ShiftLeft<kShift>(x);
}
template <int kShift>
HWY_INLINE Bits Right(Bits x) {
  return hn::ShiftRight<kShift>(x);
}

struct Floats {
  HWY_INLINE explicit Floats(Real x) { hn::StoreU(x, kReals, at); }
  float at[kWidth];
};

template <auto kFunction, typename... Arrays>
HWY_NOINLINE Real EachFloat(const Arrays&... operands) {
  float results[kWidth];
  for (int i = 0; i < kWidth; ++i) results[i] = kFunction(operands.at[i]...);
  return hn::LoadU(kReals, results);
}

// Applies a function of plain floats to each element of some vectors.
template <auto kFunction, typename... Reals>
HWY_INLINE Real EachElement(Reals... operands) {
  return EachFloat<kFunction>(Floats(operands)...);
}

#if HWY_NATIVE_FMA
HWY_INLINE Real Fma(Real a, Real b, Real c) { return hn::MulAdd(a, b, c); }
#else
// MulAdd would round twice here.
HWY_NOINLINE inline Real Fma(Real a, Real b, Real c) {
  return EachElement<fmaf>(a, b, c);
}
#endif

#define LOCKSTEP_FORMULA HWY_INLINE
#include "common/kernels/formulas/all-inl.h"
#undef LOCKSTEP_FORMULA

// Access to a whole vector, or to the first `count` floats of one.
struct Whole {
  HWY_INLINE Real Load(const float* from) const {
    return hn::LoadU(kReals, from);
  }
  HWY_INLINE void Store(Real x, float* to) const { hn::StoreU(x, kReals, to); }
};
struct Part {
  size_t count;
  HWY_INLINE Real Load(const float* from) const {
    return hn::LoadN(kReals, from, count);
  }
  HWY_INLINE void Store(Real x, float* to) const {
    // A masked store is many times slower than this on AMD cores.
    float floats[kWidth];
    hn::StoreU(x, kReals, floats);
    for (size_t i = 0; i < kWidth; ++i) {
      if (i < count) to[i] = floats[i];
    }
  }
};

// Covers [begin, end) with calls of `visit(index, Whole or Part)`.
template <typename Visit>
HWY_INLINE void ForEachVector(int64_t begin, int64_t end, const Visit& visit) {
  int64_t i = begin;
  for (; i + kWidth <= end; i += kWidth) visit(i, Whole{});
  if (i < end) visit(i, Part{static_cast<size_t>(end - i)});
}

// Carries the gradients at `index` back through the activation, if there is
// one.
template <typename Access>
HWY_INLINE Real Backpropagate(const ActivationGradient& activation_gradient,
                              int64_t index, Access access, Real gradient) {
  if (activation_gradient.activation.kind == Activation::kLinear)
    return gradient;
  return ActivationDerivative(activation_gradient.activation,
                              access.Load(activation_gradient.output + index),
                              gradient);
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
