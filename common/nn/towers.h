// The loss in_batch_softmax, of a model that ends in the dot of a query's
// vector and a candidate's.
//
// A common candidate is also a common wrong answer. Left at that, a model
// learns to rank by how much more than others a query likes a candidate, and
// recommends obscure ones. So each logit loses the log of how often its
// candidate has come up, which the model counts as it trains (Yi et al. 2019).
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/nn/model_graph.h"

namespace lockstep {

// It finds its values by the names of a model's inputs and layers.
struct Towers {
  std::string dot;
  std::string query;
  std::string candidate;
  bool normalize = false;
  float temperature = 1;
  int64_t lane_rows = 1;  // The most that a lane has.
  // The inputs whose values tell candidates apart. With an `id_column`, only
  // that column of the one input does, and the model has counts.
  std::vector<std::string> inputs;
  int id_column = -1;
  // That column's row for unknown ids, and how many candidates of training
  // share it.
  int64_t unknown_id = -1;
  int64_t unknown_candidates = 0;

  std::string CountsName() const { return dot + Parameter::kCountsEnding; }
  // Returns InvalidArgument unless the model has all that the loss takes.
  absl::Status Check(const ModelGraph& model) const;
  // Adds the nodes for a row's loss.
  Value LossOf(const ModelGraph& model, ModelGraph::Mode mode) const;
};

}  // namespace lockstep
