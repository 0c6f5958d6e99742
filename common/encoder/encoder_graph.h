// A frozen text model and its pooling, on the tensors of an encoder's file.
// SentenceEncoder runs it, and the ONNX export translates it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/nn/model_graph.h"
#include "proto/plan.pb.h"

namespace lockstep {

// A row is one text.
struct EncoderGraph {
  // A tensor of the encoder's file, named without the file's prefix.
  struct Weight {
    std::string name;
    Value value;
  };

  // Returns InvalidArgument if the settings make no graph.
  static absl::StatusOr<EncoderGraph> Build(const v1::Encoder& settings,
                                            int64_t vocabulary);

  std::unique_ptr<graph::Graph> graph = std::make_unique<graph::Graph>();
  Value input;  // A TokenRow.
  std::vector<Weight> weights;
  Value output;  // [width]
};

}  // namespace lockstep
