#pragma once

#include <array>
#include <cstdint>

namespace lockstep {

// A sum without rounding, so that the order of its terms cannot matter. It
// takes up to 2^31 terms, each a finite float32 or the product of two.
class ExactSum {
 public:
  void Add(double term);
  double Value() const;

 private:
  // Limb i counts units of 2^(32 i + kLowestBit).
  static constexpr int kLowestBit = -352;
  std::array<int64_t, 21> limbs_ = {};
};

}  // namespace lockstep
