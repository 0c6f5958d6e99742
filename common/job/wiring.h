// How a job's layers are joined. It writes out `residual` and `repeat`, names
// every layer, and finds what each one reads. It knows no shapes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/job.pb.h"

namespace lockstep {

// One of the job's inputs, or one use of a layer.
struct WiredLayer {
  // Its kind and options, in the job. Null for an input. A `residual` stands
  // for the sum at its end.
  const v1::Layer* spec = nullptr;
  // The job's or else, as Keras would have it: dense, dense_1, ...
  std::string name;
  std::string key;  // For messages, such as "model[2].repeat.layers[0]".
  std::vector<int> inputs;  // Places in Wiring::layers, before its own.
  int weights_of = 0;  // Its own place, unless it shares another's weights.
  bool trainable = true;
  double learning_rate_factor = 1;
  // The names that the job gives it and the blocks around it, innermost first.
  std::vector<std::string> given_names;
};

// The job must outlive it.
struct Wiring {
  // Returns InvalidArgument for a name that is unknown or taken, a cycle, a
  // layer or an input that nothing uses, or too many layers. The job's keys
  // must have passed CheckKeyRules(), and a checked job never fails.
  static absl::StatusOr<Wiring> Of(const v1::JobSpec& job);

  // The input whose values are at `place`, with only reshapes and perhaps
  // slices between, or else -1.
  int SourceOf(int place, bool through_slices) const;
  // The inputs that the value at `place` depends on, in order.
  std::vector<int> InputsBehind(int place) const;
  // The embeddings that read all of an input, with at most a reshape between.
  std::vector<const WiredLayer*> EmbeddingsOf(int input) const;
  // The least input_dim among those, or 0. Features that are neither words nor
  // under `ids` are then ids of the user's own, and must be below it.
  int64_t IdLimit(int input) const;
  // The first input that goes into the same embedding table as this one, which
  // may be itself. The two must have one vocabulary, or an id would stand for
  // different things.
  int VocabularyOwner(int input) const;

  // The inputs in the order of InputsOf(), and then the layers.
  std::vector<WiredLayer> layers;
  int input_count = 0;
  std::vector<int> outputs;  // The place of each of OutputsOf().
};

}  // namespace lockstep
