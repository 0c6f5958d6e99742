// What the metrics need to know of a `graph` layer's loss without building it.
#pragma once

#include "common/nn/own_loss.h"
#include "proto/layers.pb.h"

namespace lockstep {

inline OwnLoss::Term TermWithoutValues(const v1::OpGraph::Term& term) {
  return {.mean = term.mean(),
          .counted = term.has_count(),
          .penalty = term.penalty(),
          .plus = static_cast<float>(term.plus()),
          .least = static_cast<float>(term.least())};
}

}  // namespace lockstep
