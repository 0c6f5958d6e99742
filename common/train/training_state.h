// A worker's one copy of a run's state. It outlasts generations: each Trainer
// works on it in place, and checkpoints are sent straight from it.
#pragma once

#include "common/base/pages.h"
#include "common/formats/checkpoint_file.h"

namespace lockstep {

struct TrainingState {
  // Releases each part of `from` once it has been copied.
  static TrainingState MovedFrom(const StateView& from, Releaser release);

  StateView view() const;

  v1::TrainingProgress progress;
  FloatPages weights;
  FloatPages slots;
  FloatPages best_weights;  // Those that early stopping has kept, if any.
  // Whether the last slot holds a moving average of the weights yet.
  bool averaged = false;
};

}  // namespace lockstep
