// A loss that the model computes itself, from its labels and any of its values.
// It takes the place of the losses of all its outputs.
#pragma once

#include <cstdint>
#include <vector>

#include "common/graph/gradients.h"
#include "common/graph/graph.h"

namespace lockstep {

struct OwnLoss {
  struct Term {
    // Whether the batch's rows, and the sum of its counts, divide its sum.
    bool mean = false;
    bool counted = false;
    // Whether the rows' weights leave it as it is.
    bool penalty = false;
    // Both have one value for each row.
    graph::Value sum;
    graph::Value count;
    // `plus` is added to the sum of the counts, which becomes `least` if that
    // is above 0 and larger.
    float plus = 0;
    float least = 0;
  };

  // Multiplies each row's part in the sums by its weight.
  void Weigh(graph::Value weight);
  // For each term, its sum and then any count, which is how Scores has them.
  std::vector<graph::Value> RowValues() const;
  // What a step differentiates. `per_row` is 1 over the batch's rows.
  std::vector<graph::Objective> Objectives(graph::Value per_row) const;

  // An input of the graph, with the labels of all outputs end to end.
  graph::Value labels;
  std::vector<Term> terms;
};

}  // namespace lockstep
