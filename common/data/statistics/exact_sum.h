#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace lockstep {

// A sum without rounding, so that the order of its terms cannot matter. Each is
// a finite float32 or the product of two, or a sum of such. It takes 2^31 calls
// of Add.
class ExactSum {
 public:
  void Add(double term);
  // Adds units * 2^exponent.
  void Add(int64_t units, int exponent);
  // Adds what another's Digits() gave.
  void Add(absl::Span<const int64_t> digits);

  // The place of the first digit, and then the digits.
  std::vector<int64_t> Digits() const;
  // To 113 bits, so that a small variance survives beside a large mean.
  __float128 Value() const;

 private:
  using Limbs = std::array<int64_t, 21>;

  // Each in [-2^31, 2^31), the one such form of the sum.
  Limbs Carried() const;

  // Limb i counts units of 2^(32 i + kLowestBit).
  static constexpr int kLowestBit = -352;
  Limbs limbs_ = {};
};

}  // namespace lockstep
