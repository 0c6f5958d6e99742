// Builds a job's `model` as a Network, and checks that its layers fit the data,
// each other and the loss. Training, prediction, export and `lockstep check`
// all start from it.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/layers.h"
#include "common/nn/network.h"
#include "proto/plan.pb.h"

namespace lockstep {

struct LayerSummary {
  std::string name;  // As Keras would name it: dense, dense_1, ...
  Shape output;
  int64_t weights = 0;
  v1::Activation activation;  // Unset if it is left to the loss.
};

struct Architecture {
  // A classifier's network ends in logits: a last softmax or sigmoid is left to
  // the loss, which is the same function and never overflows.
  Network network;
  Shape input;
  std::vector<LayerSummary> layers;
  // Whether the job's last activation is linear, and the range of its values.
  bool ends_linear = true;
  float least_output = -INFINITY;
  float greatest_output = INFINITY;
};

// Builds the network of a checked job, for rows of the shape `row` unless
// data.shape gives them another. Returns InvalidArgument if the layers do not
// fit the rows, each other or the loss.
absl::StatusOr<Architecture> BuildArchitecture(const v1::JobSpec& job,
                                               const Shape& row,
                                               Tokens tokens = {});
absl::StatusOr<Architecture> BuildArchitecture(const v1::JobSpec& job,
                                               const v1::Encoding& encoding);

// The position of the last layer that has units or filters, for messages.
int LastSizedLayer(const v1::JobSpec& job);

}  // namespace lockstep
