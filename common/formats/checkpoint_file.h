// A checkpoint: a run's whole state as one file, which is also a model file.
// This only encodes and decodes its bytes. The coordinator writes them to disk,
// through common/files/durable_file.h. docs/formats.md describes the format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "proto/model.pb.h"

namespace lockstep {

inline constexpr int kCheckpointFormatVersion = 1;

// Everything that the rest of a run depends on, beside its job and its plan.
// It owns nothing.
struct StateView {
  const v1::TrainingProgress& progress;
  absl::Span<const float> weights;
  absl::Span<const float> slots;  // The optimizer's state.
  // What the run would deliver in place of `weights`, if anything: the best
  // epoch's under early stopping, or else their moving average.
  absl::Span<const float> kept_weights;
};

// The same, owning its data.
struct TrainingState {
  v1::TrainingProgress progress;
  std::vector<float> weights;
  std::vector<float> slots;
  std::vector<float> kept_weights;

  StateView view() const { return {progress, weights, slots, kept_weights}; }
};

struct Checkpoint {
  v1::JobSpec job;
  v1::Plan plan;
  TrainingState state;
};

// The state's digest, by which replicas are compared, and what it would
// deliver. Timings differ between workers, so the digest leaves them out.
v1::StateSummary Summarize(const StateView& state);

// Without its history the file is still a model, but only a coordinator, which
// has the history in its journal, can make a checkpoint of it again.
absl::StatusOr<std::string> EncodeCheckpoint(const v1::JobSpec& job,
                                             const v1::Plan& plan,
                                             const StateView& state,
                                             bool with_history = true);

// A file that is damaged, only a model or from a newer release is
// InvalidArgument.
absl::StatusOr<Checkpoint> DecodeCheckpoint(std::string_view bytes);

}  // namespace lockstep
