// Checks what a device computed against a float64 interpreter of the graph, and
// the gradients against that interpreter's central finite differences.
#pragma once

#include <vector>

#include "tests/graph/example.h"

namespace lockstep::graph::test {

// Fails the test where `results`, those of Example::Results(), are wrong. Each
// gradient is checked at `elements` random elements, or at all if it has no
// more, and along two random directions that move every element.
//
// Returns false if the example lies so near a kink, such as a ReLU's, that not
// all of this could be checked.
bool ExpectFloat64Agrees(const Example& example,
                         const std::vector<Floats>& results, int elements);

}  // namespace lockstep::graph::test
