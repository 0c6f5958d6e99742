// What a pretrained network needs from whoever adds it to a graph: its weights,
// and which of them are trained.
#pragma once

#include <functional>
#include <string>

#include "common/nn/model_graph.h"

namespace lockstep {

// A network is a stem, such as the embeddings, and then its blocks.
struct Tuning {
  static constexpr int kStem = -1;

  bool Trains(int block) const { return block >= first_trained; }

  // Gives a tensor by the name that docs/formats.md lists.
  std::function<Value(const std::string& name, const Shape& shape,
                      bool trained)>
      weight;
  // The blocks before it are frozen, and run as they do in prediction.
  int first_trained = kStem;
  // It tells this network's dropout from that of others.
  std::string name;
};

}  // namespace lockstep
