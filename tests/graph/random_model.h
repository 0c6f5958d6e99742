// Grows a random model one small layer at a time, each from any earlier values.
#pragma once

#include <vector>

#include "tests/graph/example.h"

namespace lockstep::graph::test {

// Returns its variables and what its layers gave, oldest first. Only with
// `training` may a row read the others of its lane.
std::vector<Value> AddRandomModel(Example& example, bool training);

}  // namespace lockstep::graph::test
