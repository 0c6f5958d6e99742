// What the ops on packed tokens mean, in float64. A packed value is a Table
// with a row for each token.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tests/graph/float64_ops.h"

namespace lockstep::graph::test {

struct PackedRows {
  // `lengths` has the number of tokens in each of the batch's rows.
  PackedRows(const Packing& packing, const Table& lengths,
             const BatchRows& batch);

  // The result of `node`, or nothing if it takes each token for a row.
  std::optional<Table> Apply(const Node& node, const Table& x) const;

  std::vector<int64_t> starts = {0};  // Of each row, and then the end.
  BatchRows tokens;
};

}  // namespace lockstep::graph::test
