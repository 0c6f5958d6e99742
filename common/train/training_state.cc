#include "common/train/training_state.h"

namespace lockstep {

TrainingState TrainingState::MovedFrom(const StateView& from,
                                       Releaser release) {
  const auto moved = [&](const SharedSpan<float>& values) {
    FloatPages own(values.size());
    MoveFloats(values.span(), own.data(), release);
    return own;
  };
  TrainingState state = {.progress = from.progress};
  if (from.progress.kept_epoch() > 0) {
    state.best_weights = moved(from.kept_weights);
  } else {
    state.averaged = !from.kept_weights.empty() &&
                     from.slots.size() >= from.kept_weights.size();
    release(BytesOf(from.kept_weights.span()));
  }
  state.weights = moved(from.weights);
  state.slots = moved(from.slots);
  return state;
}

StateView TrainingState::view() const {
  const absl::Span<const float> delivered =
      best_weights.empty() && averaged ? slots.span().last(weights.size())
                                       : best_weights.span();
  return {progress,
          {weights.span(), nullptr},
          {slots.span(), nullptr},
          {delivered, nullptr}};
}

}  // namespace lockstep
