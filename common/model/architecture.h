// Builds a job's `model` as a graph, and checks that its layers fit the data,
// each other and the losses. Training and `lockstep check` start from it.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/nn/model_graph.h"
#include "proto/plan.pb.h"

namespace lockstep {

// How the layers before one output end.
struct OutputEnd {
  // That of the last layer with weights, such as "model[3]", for messages.
  std::string key = "model";
  // Whether the last activation is linear, and the range of its values.
  bool linear = false;
  float least = -INFINITY;
  float greatest = INFINITY;
};

struct Architecture {
  // A classifier's output is logits: a last softmax or sigmoid is left to the
  // loss, which is the same function and never overflows.
  ModelGraph model;
  std::vector<OutputEnd> ends;  // For each output.
};

// Builds the graph of a checked job. Of the encoding's labels it needs only
// their outputs and shapes. Returns InvalidArgument if the layers do not fit
// the inputs, each other or the losses.
absl::StatusOr<Architecture> BuildArchitecture(const v1::JobSpec& job,
                                               const v1::Encoding& encoding);
// The same for one input of numbers, and labels that are no arrays.
absl::StatusOr<Architecture> BuildArchitecture(const v1::JobSpec& job,
                                               const Shape& row);

// The job's graph with another output: the layer at that place of its Wiring.
absl::StatusOr<ModelGraph> BuildUpTo(const v1::JobSpec& job,
                                     const v1::Encoding& encoding, int place);

// Returns InvalidArgument unless the model has the outputs that the job's
// labels and losses need.
absl::Status CheckOutputs(const v1::JobSpec& job, const v1::Encoding& encoding,
                          const ModelGraph& model);

}  // namespace lockstep
