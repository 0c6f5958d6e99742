// Decides when a training worker owes the coordinator a checkpoint, and turns
// its state into messages. The coordinator stores the file, so workers need no
// shared disk. incoming_state.h is the other direction.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "common/formats/checkpoint_file.h"
#include "proto/worker.pb.h"
#include "worker/core/effects.h"

namespace lockstep::worker {

// Sends `state` of the order's run at once, with its whole history. A halted
// worker answers `save` like this.
absl::Status SendWholeCheckpoint(const v1::TrainOrder& order,
                                 const StateView& state, int64_t piece_bytes,
                                 Effects& effects);

// The checkpoints of one generation. Every worker has a sender, and all of them
// find a checkpoint due after the same round, so that all report that state and
// the coordinator can compare them. Only the leader sends the file.
class CheckpointSender {
 public:
  // `order` must outlive the sender.
  CheckpointSender(const v1::TrainOrder& order, int64_t piece_bytes)
      : order_(order), piece_bytes_(piece_bytes) {}

  // The coordinator wants a checkpoint after the current round.
  void Request() { due_ = true; }
  // These make a checkpoint due if the job's `checkpoint` key asks for one.
  // Steps and epochs count from 1.
  void OnStepEnded(int64_t step);
  void OnEpochEnded(int64_t epoch);
  // No checkpoint is due for the final state, because the coordinator asks for
  // that one itself, in the next generation.
  void OnTrainingEnded() { due_ = false; }
  bool due() const { return due_; }

  // Sends the checkpoint that is due. Requires that none is in flight, so that
  // checkpoints do not pile up in memory when the disk is slower than training.
  absl::Status Send(const StateView& state, const v1::StateSummary& summary,
                    Effects& effects);

  // A checkpoint is in flight until the coordinator says that it is on disk.
  bool in_flight() const { return in_flight_; }
  void OnSaved() { in_flight_ = false; }

 private:
  const v1::TrainOrder& order_;
  const int64_t piece_bytes_;
  bool due_ = false;
  bool in_flight_ = false;
};

}  // namespace lockstep::worker
