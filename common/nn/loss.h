// The losses, with Keras's formulas.
#pragma once

#include <cstdint>
#include <optional>

#include "common/graph/graph.h"
#include "common/nn/towers.h"

namespace lockstep {

struct Loss {
  enum Kind {
    kCrossEntropy,
    kBinaryCrossEntropy,
    kSquaredError,
    kAbsoluteError,
    kHuber,
    kQuantile,
    kPoisson,
    kCosineSimilarity,
    // These two have no Of(). The first has `towers`, and no labels.
    kInBatchSoftmax,
    kValues  // Under `own`, an output that is not paired with its labels.
  };
  // Scales a cross-entropy by (1 - the right class's probability) ^ gamma.
  struct Focus {
    float gamma = 2;
    // Weighs every class or, of two, the positive one against the other.
    std::optional<float> alpha;
  };

  Kind kind = kSquaredError;
  float delta = 1;  // For kHuber.
  float quantile = 0.5;
  // For the cross-entropies.
  float label_smoothing = 0;
  bool soft_labels = false;
  bool ignores_negative = false;  // Whether the class -1 marks padding.
  std::optional<Focus> focus;
  Towers towers;
  float weight = 1;  // Among a model's losses.
  // Whether the model's OwnLoss takes its place. It then only says how the
  // output is read.
  bool own = false;
  int64_t own_labels = 1;  // In a row, for kValues.

  // How many labels a row has: a class's index for each vector of logits, or a
  // number for each of the output's values.
  int64_t LabelCount(graph::Value outputs) const {
    if (kind == kValues) return own_labels;
    return kind == kCrossEntropy && !soft_labels
               ? outputs.count() / outputs.size(-1)
               : outputs.count();
  }

  // Adds the nodes for the loss of each of the labels, which have one axis. The
  // cross-entropies take logits. If one loss covers a whole last axis, each of
  // its labels has that loss, so that a row's loss is always their mean.
  graph::Value Of(graph::Value outputs, graph::Value labels) const;
};

}  // namespace lockstep
