// Turns each of a job's layers into the layers of common/nn that compute it.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "common/nn/network.h"
#include "proto/job.pb.h"

namespace lockstep {

// The activation that a layer applies last, which may be linear. Returns
// nothing for a layer that only moves, pools or drops values.
std::optional<v1::Activation> ActivationOf(const v1::Layer& layer);

// The token ids in a row, which an embedding takes.
struct Tokens {
  int64_t count = 0;  // At the start of a row. Zero if the row has no text.
  int64_t vocabulary = 0;
};

// Appends the job's layer number `index`, with `activation` in place of its
// own. Returns InvalidArgument if it does not fit the network's output so far.
absl::Status AddLayer(const v1::Layer& spec, int index, const std::string& name,
                      const v1::Activation& activation, Tokens tokens,
                      Network& network);

}  // namespace lockstep
