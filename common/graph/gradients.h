// Automatic differentiation in reverse mode: it adds the nodes of a graph's
// backward pass, from each op's own gradient.
#pragma once

#include <vector>

#include "common/graph/graph.h"

namespace lockstep::graph {

// One term of the objective: the sum of value * weight over all its elements,
// and over the whole batch if it has rows. The weight is broadcast to the
// value, and counts as a constant.
struct Objective {
  Value value;
  Value weight;
};

// Returns the gradient of the terms' sum for each of `inputs`, with its shape.
//
// Each use of a value without rows by one with rows gives a lane sum of its
// own. Only their totals are added to each other, or carried back through an
// expression of weights, so no bit depends on which lanes a worker holds.
//
// Between the inputs and the terms, the graph must have no IfTraining, and no
// lane sum but SumOverBatch. Call it once for a graph, since a backward pass
// uses up the tapes. A failure goes to Graph::status().
std::vector<Value> Gradients(const std::vector<Objective>& terms,
                             const std::vector<Value>& inputs);

}  // namespace lockstep::graph
