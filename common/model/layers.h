// From a job's layers to common/nn's.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "common/nn/network.h"
#include "proto/job.pb.h"

namespace lockstep {

// What a layer applies last. Layers that only move or drop values have none.
std::optional<v1::Activation> ActivationOf(const v1::Layer& layer);

// What the data says of an embedding's input.
struct Tokens {
  int64_t count = 0;  // At the start of a row. Zero if the row has no text.
  int64_t vocabulary = 0;
};

// Appends the job's layer number `index`, with `activation` in place of its
// own.
absl::Status AddLayer(const v1::Layer& spec, int index, const std::string& name,
                      const v1::Activation& activation, Tokens tokens,
                      Network& network);

}  // namespace lockstep
