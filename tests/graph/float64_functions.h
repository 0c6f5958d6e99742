// What each elementwise op means, in float64. float64_ops.h has the other ops.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace lockstep::graph::test {

// Notes the comparisons at which a function has a corner or a jump.
struct Kinks {
  // Returns a < b.
  bool Less(double a, double b);

  // How each came out: -1, 0 or 1. The function is smooth where none changes.
  std::vector<int8_t> sides;
  // Whether any was no tie, but so close that float32 may decide it otherwise.
  bool too_close = false;
};

// An op's operands at one position, and its node's number.
struct Element {
  double a, b, c;
  double number;
  Kinks& kinks;
};

using ElementFunction = double (*)(const Element&);

// Null if no elementwise op has this name.
ElementFunction ElementDefinition(std::string_view name);

double Logistic(double x);

}  // namespace lockstep::graph::test
