// What each forward op means, in float64 and with Eigen. The definitions follow
// ops.h and the mathematics, and share no code with the kernels but dropout's
// random bits, since an op must not be its own reference.
#pragma once

#include <cstdint>
#include <vector>

#include "Eigen/Core"
#include "common/graph/graph.h"
#include "tests/graph/float64_functions.h"

namespace lockstep::graph::test {

// A value for the whole batch. One without rows has a single row.
using Table =
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// What an op may know of the batch's rows.
struct BatchRows {
  std::vector<int> lanes;
  std::vector<uint64_t> keys;
};

// The result of `node`, which must have a definition.
Table ApplyInFloat64(const Node& node, const std::vector<const Table*>& inputs,
                     const BatchRows& batch, Kinks& kinks);

}  // namespace lockstep::graph::test
