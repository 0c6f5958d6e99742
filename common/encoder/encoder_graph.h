// A pretrained BERT and its pooling, as a graph of the same ops as any model.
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

// A row is one text. Its vector has the same bits however far it is padded, and
// the graph's nodes are the same for any length above 1, but for their sizes.
struct EncoderGraph {
  // A tensor of the encoder's file, named without the file's prefix.
  struct Weight {
    std::string name;
    Value value;
  };

  // Returns InvalidArgument if the settings make no graph for texts of `length`
  // tokens.
  static absl::StatusOr<EncoderGraph> Build(const v1::Encoder& settings,
                                            int64_t vocabulary, int64_t length);

  std::unique_ptr<graph::Graph> graph = std::make_unique<graph::Graph>();
  // These are [length].
  Value ids;
  Value positions;  // 0, 1, 2 and so on.
  Value mask;       // 1 for a token, and 0 for padding.
  std::vector<Weight> weights;
  Value output;  // [width]
};

}  // namespace lockstep
