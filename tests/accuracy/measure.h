// Measures the formulas against the C library in float64. The kernels' portable
// definitions share the formulas, so comparing kernels cannot check them.
// formulas_test.cc measures a sample of the floats, and ulps.cc all of them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace lockstep::accuracy {

inline constexpr uint64_t kFloatCount = uint64_t{1} << 32;

// A function of one argument, and the bound that its comment states.
struct Formula {
  std::string_view name;
  double bound;  // In ulps.
  float (*ours)(float);
  double (*exact)(double);
  // Magnitudes at which the code or the result changes its form.
  std::vector<float> boundaries;
};

// Pow is among them twice, each time with a fixed exponent.
const std::vector<Formula>& Formulas();

inline constexpr double kPowBound = 0.501;

// The distance from `exact`, in units of the floats' spacing there. It is
// infinite for a wrong sign, even of zero, and unless an exact zero, a NaN and
// a result of 2^128 or more are matched by zero, NaN and infinity.
double Ulps(float ours, double exact);

// The largest error among `count` results, and the arguments that gave it.
struct WorstError {
  double ulps = 0;
  float x = 0;
  float y = 0;  // Only for Pow.
  uint64_t count = 0;

  void Merge(const WorstError& other);
};

// Tries the floats whose bits are begin, begin + stride, ... below `end`.
WorstError Measure(const Formula& formula, uint64_t begin, uint64_t end,
                   uint64_t stride = 1);

WorstError MeasurePow(float x, float y);

// Tries the pairs from number `begin` up to `end` of a seeded sequence. Most
// have a finite result that is not zero, and many are near either limit.
WorstError MeasurePowPairs(uint64_t begin, uint64_t end);

}  // namespace lockstep::accuracy
