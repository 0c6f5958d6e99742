// What the metrics need to know of a `graph` layer's loss without building it.
#pragma once

#include "common/nn/own_loss.h"
#include "proto/layers.pb.h"

namespace lockstep {

inline OwnLoss::Divisor DivisorOf(const v1::OpGraph::Term& term) {
  return term.has_count() ? OwnLoss::kCount
         : term.mean()    ? OwnLoss::kRows
                          : OwnLoss::kNothing;
}

}  // namespace lockstep
