// The table of small graphs that ops_test.cc puts through every check. To test
// a new op, list it here and define it in float64_ops.cc or
// float64_functions.cc.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/kernels/portable/images.h"
#include "tests/graph/example.h"

namespace lockstep::graph::test {

struct OpCase {
  std::string name;
  std::function<Value(Example&)> build;
};

std::vector<OpCase> OpCases();

// Windows over `input` that take as many places as fit, with `padding` before
// the image and `padding_after` behind it.
WindowGeometry WindowsOver(Extent input, Extent window, Extent stride = {1, 1},
                           Extent padding = {0, 0},
                           Extent padding_after = {0, 0},
                           Extent dilation = {1, 1});

}  // namespace lockstep::graph::test
