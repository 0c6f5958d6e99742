// The formulas of all-inl.h on plain floats, for the host and for CUDA
// threads. The compiler must not contract a * b + c.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "common/base/portable.h"
#include "common/kernels/formulas/float64.h"
#include "common/kernels/formulas/functions.h"

namespace lockstep::scalar {

using Real = float;
using Bits = uint32_t;

LOCKSTEP_PORTABLE Real Splat(float x) { return x; }
LOCKSTEP_PORTABLE Bits SplatBits(uint32_t x) { return x; }
LOCKSTEP_PORTABLE Real Fma(Real a, Real b, Real c) { return fmaf(a, b, c); }
LOCKSTEP_PORTABLE Real Select(bool test, Real yes, Real no) {
  return test ? yes : no;
}
LOCKSTEP_PORTABLE Real Sqrt(Real x) { return sqrtf(x); }
LOCKSTEP_PORTABLE Real Abs(Real x) { return fabsf(x); }
LOCKSTEP_PORTABLE bool IsNan(Real x) { return std::isnan(x); }
LOCKSTEP_PORTABLE Bits ToBits(Real x) {
  Bits bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}
LOCKSTEP_PORTABLE Real FromBits(Bits bits) {
  Real x;
  memcpy(&x, &bits, sizeof x);
  return x;
}
template <int kShift>
LOCKSTEP_PORTABLE Bits Left(Bits x) {
  return x << kShift;
}
template <int kShift>
LOCKSTEP_PORTABLE Bits Right(Bits x) {
  return x >> kShift;
}
template <auto kFunction, typename... Reals>
LOCKSTEP_PORTABLE Real EachElement(Reals... operands) {
  return kFunction(operands...);
}

#define LOCKSTEP_FORMULA LOCKSTEP_PORTABLE
#include "common/kernels/formulas/all-inl.h"
#undef LOCKSTEP_FORMULA

}  // namespace lockstep::scalar
