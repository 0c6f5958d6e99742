#include "common/data/exact_sum.h"

#include <bit>
#include <cmath>

namespace lockstep {

void ExactSum::Add(double term) {
  if (term == 0) return;
  const auto bits = std::bit_cast<uint64_t>(term);
  const uint64_t hidden_one = uint64_t{1} << 52;
  const int place = static_cast<int>(bits >> 52 & 0x7FF) - 1075 - kLowestBit;
  __uint128_t digits =
      static_cast<__uint128_t>(hidden_one | (bits & (hidden_one - 1)))
      << place % 32;
  for (int limb = place / 32; digits != 0; ++limb, digits >>= 32) {
    const int64_t digit = static_cast<uint32_t>(digits);
    limbs_[limb] += term < 0 ? -digit : digit;
  }
}

double ExactSum::Value() const {
  // Carrying leaves each limb in [-2^31, 2^31), the one such form of the sum.
  double value = 0;
  int64_t carry = 0;
  for (int i = 0; i < std::ssize(limbs_); ++i) {
    const int64_t total = limbs_[i] + carry;
    const int64_t digit = static_cast<int32_t>(total);
    carry = (total - digit) >> 32;
    value += std::ldexp(digit, 32 * i + kLowestBit);
  }
  return value;
}

}  // namespace lockstep
