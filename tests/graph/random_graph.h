// Makes a random graph and batch from a seed, for the property test.
#pragma once

#include <cstdint>
#include <memory>

#include "tests/graph/example.h"

namespace lockstep::graph::test {

// Most examples are a training step: a model with branches, an objective, its
// gradients, and updates in place. The others only predict, and have no terms,
// no lane sums and no values of the scope kLane.
std::unique_ptr<Example> RandomExample(uint64_t seed);

}  // namespace lockstep::graph::test
