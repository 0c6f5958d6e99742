// Makes a Replica that has a state of its own.
#pragma once

#include <memory>
#include <utility>

#include "common/nn/replica.h"

namespace lockstep {

inline absl::StatusOr<std::unique_ptr<Replica>> NewReplica(
    Device& device, const ModelGraph& model, absl::Span<const float> weights,
    const Replica::Options& options) {
  const int slots = options.step.optimizer ? options.step.optimizer->slots : 0;
  const auto state = std::make_shared<std::pair<FloatPages, FloatPages>>(
      FloatPages::CopyOf(weights), FloatPages(slots * weights.size()));
  return Replica::Create(device, model,
                         {state->first.span(), state->second.span(), state},
                         options);
}

}  // namespace lockstep
