// A sum of floats without any rounding. The first pass adds its rows in
// whatever groups the workers take them, and this keeps that from changing a
// bit.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace lockstep {

// A fixed-point number that is wide enough for every term: a finite float32,
// the product of two, or a sum of those. It cannot overflow in 2^31 calls of
// Add(). Not thread-safe.
class ExactSum {
 public:
  void Add(double term);
  // Adds units * 2^exponent.
  void Add(int64_t units, int exponent);
  // Adds the sum whose Digits() these are.
  void Add(absl::Span<const int64_t> digits);

  // The sum in a form to send: the index of the lowest limb that is not 0, and
  // then the limbs from there on.
  std::vector<int64_t> Digits() const;
  // Rounded to 113 bits, so that a small variance survives beside a large mean.
  __float128 Value() const;

 private:
  using Limbs = std::array<int64_t, 21>;

  // The limbs with their carries moved up, so that each is in [-2^31, 2^31). A
  // sum has only one such form.
  Limbs Carried() const;

  // Limb i counts units of 2^(32 i + kLowestBit).
  static constexpr int kLowestBit = -352;
  Limbs limbs_ = {};
};

}  // namespace lockstep
