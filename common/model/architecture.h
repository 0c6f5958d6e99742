// Builds a job's `model` as a graph, and checks that its layers fit the data,
// each other and the loss. Training and `lockstep check` start from it.
#pragma once

#include <cmath>

#include "absl/status/statusor.h"
#include "common/layers/layer.h"
#include "common/nn/model_graph.h"
#include "proto/plan.pb.h"

namespace lockstep {

struct Architecture {
  // A classifier's graph ends in logits: a last softmax or sigmoid is left to
  // the loss, which is the same function and never overflows.
  ModelGraph model;
  // Whether the job's last activation is linear, and the range of its values.
  bool ends_linear = true;
  float least_output = -INFINITY;
  float greatest_output = INFINITY;
};

// Builds the graph of a checked job, for rows of the shape `row` unless
// data.shape gives them another. Returns InvalidArgument if the layers do not
// fit the rows, each other or the loss.
absl::StatusOr<Architecture> BuildArchitecture(const v1::JobSpec& job,
                                               const Shape& row,
                                               Tokens tokens = {});
absl::StatusOr<Architecture> BuildArchitecture(const v1::JobSpec& job,
                                               const v1::Encoding& encoding);

// Returns InvalidArgument unless the model has weights, and the outputs that
// the job's labels and loss need.
absl::Status CheckOutputs(const v1::JobSpec& job, const ModelGraph& model);

// The position of the last layer that has units or filters, for messages.
int LastSizedLayer(const v1::JobSpec& job);

}  // namespace lockstep
