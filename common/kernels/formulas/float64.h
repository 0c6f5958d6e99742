// The elementary functions of floats that need more precision inside than a
// float has. They use integers and the exactly rounded float64 + - * /, never
// the C library, so the host and CUDA threads give the same bits. The compiler
// must not contract a * b + c.
//
// Each is within 0.501 ulps for all floats, and treats denormals, signed zeros,
// infinities and NaN as C's function does. `./dev ulps` checks the bound.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "common/base/portable.h"

namespace lockstep::float64 {
namespace internal {

inline constexpr uint32_t kSignBit = 0x80000000;
inline constexpr uint32_t kOneBits = 0x3F800000;
inline constexpr uint32_t kInfinityBits = 0x7F800000;
inline constexpr double kLn2 = 0.6931471805599453;
inline constexpr double kHalfPi = 1.5707963267948966;

// CUDA threads cannot call std::bit_cast.
template <typename To, typename From>
LOCKSTEP_PORTABLE To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Horner's rule, with the coefficients from the constant term up.
template <typename... Higher>
LOCKSTEP_PORTABLE double Polynomial([[maybe_unused]] double x, double constant,
                                    Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant;
  } else {
    return constant + x * Polynomial(x, higher...);
  }
}

// log2 x for a positive normal x, to about 13 digits.
LOCKSTEP_PORTABLE double Log2(double x) {
  // Splits x into 2^exponent * m, with m between sqrt(1/2) and sqrt(2).
  const auto bits = BitCast<int64_t>(x);
  const int64_t exponent = (bits - 0x3FE6A09E667F3BCD) >> 52;
  const auto m = BitCast<double>(bits - exponent * (int64_t{1} << 52));
  // ln m = 2 atanh(s).
  const double s = (m - 1) / (m + 1);
  const double series = Polynomial(s * s, 1.0, 1.0 / 3, 1.0 / 5, 1.0 / 7,
                                   1.0 / 9, 1.0 / 11, 1.0 / 13, 1.0 / 15);
  return static_cast<double>(exponent) + (2 / kLn2) * s * series;
}

// 2^x as a float, for any x but NaN.
LOCKSTEP_PORTABLE float Exp2(double x) {
  if (x > 129) return INFINITY;
  if (x < -151) return 0;
  // Adding 1.5 * 2^52 rounds to an integer and leaves it in the low bits.
  const double shifted = x + 0x1.8p52;
  const auto power = BitCast<double>((BitCast<uint64_t>(shifted) + 1023) << 52);
  const double r = (x - (shifted - 0x1.8p52)) * kLn2;
  return static_cast<float>(power * Polynomial(r, 1.0, 1.0, 1.0 / 2, 1.0 / 6,
                                               1.0 / 24, 1.0 / 120, 1.0 / 720,
                                               1.0 / 5040, 1.0 / 40320,
                                               1.0 / 362880, 1.0 / 3628800));
}

enum class Parity { kEven, kOdd, kNoInteger };

// Takes the bits of a positive float. Infinity counts as even.
LOCKSTEP_PORTABLE Parity ParityOf(uint32_t bits) {
  const int fraction_bits = 150 - static_cast<int>(bits >> 23);
  if (fraction_bits < 0) return Parity::kEven;
  if (fraction_bits > 23) return Parity::kNoInteger;
  const uint32_t significand = (bits & 0x007FFFFF) | 0x00800000;
  const uint32_t whole = significand >> fraction_bits;
  if (whole << fraction_bits != significand) return Parity::kNoInteger;
  return whole % 2 == 0 ? Parity::kEven : Parity::kOdd;
}

// The 32 bits of 2/pi that start with the one worth 2^-first, for `first` from
// -31 to 192.
LOCKSTEP_PORTABLE uint64_t TwoOverPiBits(int first) {
  // CUDA threads cannot index a table at namespace scope.
  constexpr uint32_t kWords[] = {0x00000000, 0xA2F9836E, 0x4E441529,
                                 0xFC2757D1, 0xF534DDC0, 0xDB629599,
                                 0x3C439041, 0xFE5163AB};
  const int at = first + 31;
  const uint64_t pair = (uint64_t{kWords[at / 32]} << 32) | kWords[at / 32 + 1];
  return (pair << (at % 32)) >> 32;
}

// An angle as quarter_turns * pi/2 + rest, with |rest| at most pi/4. Whole
// turns are left out.
struct ReducedAngle {
  uint32_t quarter_turns;
  double rest;
};

// Takes the bits of a finite float that has no sign. This is Payne and Hanek's
// method: x is a 24-bit integer times 2^exponent, so the leading bits of 2/pi
// add only whole turns to x * 2/pi, and the next 96 give it to within 2^-70.
LOCKSTEP_PORTABLE ReducedAngle ReduceAngle(uint32_t bits) {
  const double x = BitCast<float>(bits);
  if (x < kHalfPi / 2) return {0, x};
  const uint64_t significand = (bits & 0x007FFFFF) | 0x00800000;
  const int exponent = static_cast<int>(bits >> 23) - 150;
  // `high` has 2 bits before the point and 62 after. 32 more end `low`.
  const uint64_t low = significand * TwoOverPiBits(exponent + 63);
  const uint64_t high = ((significand * TwoOverPiBits(exponent - 1)) << 32) +
                        significand * TwoOverPiBits(exponent + 31) +
                        (low >> 32);
  // Read as signed, the bits after the point count from the nearest integer.
  const double fraction =
      static_cast<double>(static_cast<int64_t>(high << 2)) * 0x1p-64 +
      static_cast<double>(static_cast<uint32_t>(low)) * 0x1p-94;
  return {static_cast<uint32_t>((high + (uint64_t{1} << 61)) >> 62),
          fraction * kHalfPi};
}

// sin(|x| + quarter_turns * pi/2).
LOCKSTEP_PORTABLE float ShiftedSine(float x, uint32_t quarter_turns) {
  const uint32_t bits = BitCast<uint32_t>(x) & ~kSignBit;
  if (bits >= kInfinityBits) return NAN;
  const ReducedAngle angle = ReduceAngle(bits);
  const uint32_t quadrant = (angle.quarter_turns + quarter_turns) % 4;
  const double r = angle.rest;
  // The Taylor series of sin r and of cos r.
  const double value =
      quadrant % 2 == 0
          ? r * Polynomial(r * r, 1.0, -1.0 / 6, 1.0 / 120, -1.0 / 5040,
                           1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800)
          : Polynomial(r * r, 1.0, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320,
                       -1.0 / 3628800, 1.0 / 479001600);
  return static_cast<float>(quadrant < 2 ? value : -value);
}

}  // namespace internal

LOCKSTEP_PORTABLE float Pow(float x, float y) {
  using internal::BitCast;
  using internal::kInfinityBits;
  using internal::kSignBit;
  using internal::Parity;
  if (x == 1 || y == 0) return 1;
  // The bits of |x| and |y|.
  const uint32_t base = BitCast<uint32_t>(x) & ~kSignBit;
  const uint32_t exponent = BitCast<uint32_t>(y) & ~kSignBit;
  if (base > kInfinityBits || exponent > kInfinityBits) return NAN;

  const Parity parity = internal::ParityOf(exponent);
  float magnitude = 1;
  if (base == 0 || base == kInfinityBits) {
    magnitude = (base == 0) == (y < 0) ? INFINITY : 0;
  } else if (x < 0 && parity == Parity::kNoInteger) {
    return NAN;
  } else if (base != internal::kOneBits) {
    magnitude = internal::Exp2(y * internal::Log2(BitCast<float>(base)));
  }
  const bool negative = BitCast<int32_t>(x) < 0 && parity == Parity::kOdd;
  return negative ? -magnitude : magnitude;
}

LOCKSTEP_PORTABLE float Sin(float x) {
  // sin x = sin(|x| + pi) where x is negative.
  return internal::ShiftedSine(x, internal::BitCast<int32_t>(x) < 0 ? 2 : 0);
}

LOCKSTEP_PORTABLE float Cos(float x) { return internal::ShiftedSine(x, 1); }

}  // namespace lockstep::float64
