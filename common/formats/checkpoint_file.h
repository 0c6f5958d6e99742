// A checkpoint: a run's whole state as one file, which is also a model file.
// This only encodes and decodes its bytes. The coordinator writes them to disk,
// through common/files/durable_file.h. docs/formats.md describes the format.
#pragma once

#include "absl/status/statusor.h"
#include "common/base/shared_span.h"
#include "common/tensors/safetensors.h"
#include "proto/model.pb.h"

namespace lockstep {

inline constexpr int kCheckpointFormatVersion = 1;

// Everything that the rest of a run depends on, beside its job and its plan.
// Its arrays need not have owners.
struct StateView {
  const v1::TrainingProgress& progress;
  SharedSpan<float> weights;
  SharedSpan<float> slots;  // The optimizer's state.
  // What the run would deliver in place of `weights`, if anything: the best
  // epoch's under early stopping, or else their moving average.
  SharedSpan<float> kept_weights;
};

// A checkpoint's contents. The arrays point into its file.
struct Checkpoint {
  StateView state() const { return {progress, weights, slots, kept_weights}; }

  v1::JobSpec job;
  v1::Plan plan;
  v1::TrainingProgress progress;
  SharedSpan<float> weights;
  SharedSpan<float> slots;
  SharedSpan<float> kept_weights;
};

// The state's digest, by which replicas are compared, and what it would
// deliver. Timings differ between workers, so the digest leaves them out.
v1::StateSummary Summarize(const StateView& state);

// The model that the state would deliver. `summary` is the state's, and the
// tensors point into its arrays.
absl::StatusOr<Safetensors> EncodeModelOf(const v1::JobSpec& job,
                                          const v1::Plan& plan,
                                          const StateView& state,
                                          const v1::StateSummary& summary);

// The same with the rest of the state. Without its history the file is still a
// model, but only a coordinator, which has the history in its journal, can make
// a checkpoint of it again.
absl::StatusOr<Safetensors> EncodeCheckpoint(const v1::JobSpec& job,
                                             const v1::Plan& plan,
                                             const StateView& state,
                                             const v1::StateSummary& summary,
                                             bool with_history = true);

// A file that is damaged, only a model or from a newer release is
// InvalidArgument.
absl::StatusOr<Checkpoint> DecodeCheckpoint(const SharedBytes& bytes);

}  // namespace lockstep
