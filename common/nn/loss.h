// The losses, with Keras's formulas.
#pragma once

#include <cstdint>

#include "common/graph/graph.h"

namespace lockstep {

struct Loss {
  enum Kind {
    kCrossEntropy,
    kBinaryCrossEntropy,
    kSquaredError,
    kAbsoluteError,
    kHuber
  };
  Kind kind = kSquaredError;
  float delta = 1;  // For kHuber.

  // How many labels a row has. Under kCrossEntropy it is the index of a class.
  int64_t LabelCount(int64_t outputs) const {
    return kind == kCrossEntropy ? 1 : outputs;
  }

  // Adds the nodes for the loss of each label. Both values have one axis. The
  // cross-entropies take logits.
  graph::Value Of(graph::Value outputs, graph::Value labels) const;
};

}  // namespace lockstep
