// Decides when a training worker owes the coordinator a checkpoint, and turns
// its state into messages. The coordinator stores the file, so workers need no
// shared disk. incoming_state.h is the other direction.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/formats/checkpoint_file.h"
#include "common/protocol/file_pieces.h"
#include "proto/worker.pb.h"
#include "worker/core/effects.h"

namespace lockstep::worker {

// One checkpoint on its way. Its pieces are cut straight from the state, which
// must therefore stay as it is until all_sent(). A small one is all sent at
// once.
class OutgoingState {
 public:
  // Each sends the first pieces. `summary` is the state's. `with_history`
  // counts only for a small file, and a large one always has it.
  static absl::StatusOr<OutgoingState> ToCoordinator(
      const v1::TrainOrder& order, const StateView& state,
      const v1::StateSummary& summary, bool with_history, FilePacing pacing,
      Effects& effects);
  static absl::StatusOr<OutgoingState> ToNewcomers(const v1::TrainOrder& order,
                                                   const StateView& state,
                                                   FilePacing pacing,
                                                   Effects& effects);

  void OnTaken(const v1::Taken& taken, Effects& effects);
  bool all_sent() const { return file_.all_sent(); }

 private:
  OutgoingState(FileSender file, v1::StateSummary summary,
                std::vector<v1::Peer> newcomers, Effects& effects);

  void SendNextPieces(Effects& effects);

  FileSender file_;
  v1::StateSummary summary_;
  std::vector<v1::Peer> newcomers_;  // Empty if it goes to the coordinator.
};

// The checkpoints of one generation. Every worker has a sender, and all of them
// find a checkpoint due after the same round, so that all report that state and
// the coordinator can compare them. Only the leader sends the file.
class CheckpointSender {
 public:
  // `order` must outlive the sender.
  CheckpointSender(const v1::TrainOrder& order, FilePacing pacing)
      : order_(order), pacing_(pacing) {}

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
  void OnTaken(const v1::Taken& taken, Effects& effects);
  // Whether pieces are still to be cut from the state, which must not change
  // until then.
  bool reads_state() const { return outgoing_ && !outgoing_->all_sent(); }

  // A checkpoint is in flight until the coordinator says that it is on disk.
  bool in_flight() const { return outgoing_.has_value(); }
  void OnSaved();

 private:
  const v1::TrainOrder& order_;
  const FilePacing pacing_;
  bool due_ = false;
  std::optional<OutgoingState> outgoing_;
};

}  // namespace lockstep::worker
