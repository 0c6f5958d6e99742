#include "common/data/statistics/exact_sum.h"

#include <bit>
#include <cmath>
#include <cstdlib>

namespace lockstep {

void ExactSum::Add(double term) {
  if (term == 0) return;
  const auto bits = std::bit_cast<int64_t>(term);
  const int64_t hidden_one = int64_t{1} << 52;
  const int64_t units = hidden_one | (bits & (hidden_one - 1));
  Add(term < 0 ? -units : units, static_cast<int>(bits >> 52 & 0x7FF) - 1075);
}

void ExactSum::Add(int64_t units, int exponent) {
  const int place = exponent - kLowestBit;
  __uint128_t digits = static_cast<__uint128_t>(std::abs(units)) << place % 32;
  for (int limb = place / 32; digits != 0; ++limb, digits >>= 32) {
    const int64_t digit = static_cast<uint32_t>(digits);
    limbs_[limb] += units < 0 ? -digit : digit;
  }
}

void ExactSum::Add(absl::Span<const int64_t> digits) {
  for (size_t i = 1; i < digits.size(); ++i)
    limbs_.at(digits[0] + i - 1) += digits[i];
}

ExactSum::Limbs ExactSum::Carried() const {
  Limbs digits;
  int64_t carry = 0;
  for (int i = 0; i < std::ssize(limbs_); ++i) {
    const int64_t total = limbs_[i] + carry;
    digits[i] = static_cast<int32_t>(total);
    carry = (total - digits[i]) >> 32;
  }
  return digits;
}

std::vector<int64_t> ExactSum::Digits() const {
  const Limbs all = Carried();
  std::vector<int64_t> digits;
  for (int i = 0; i < std::ssize(all); ++i) {
    if (digits.empty() && all[i] != 0) digits.push_back(i);
    if (!digits.empty()) digits.push_back(all[i]);
  }
  while (!digits.empty() && digits.back() == 0) digits.pop_back();
  return digits;
}

__float128 ExactSum::Value() const {
  const Limbs digits = Carried();
  __float128 value = 0;
  for (int i = 0; i < std::ssize(digits); ++i)
    value += std::ldexp(digits[i], 32 * i + kLowestBit);
  return value;
}

}  // namespace lockstep
