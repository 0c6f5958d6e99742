// Receives the state that a worker is to start from, when it does not hold that
// state itself. The coordinator sends the file in pieces, right after the
// TrainOrder. checkpoint_sender.h is the other direction.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "common/formats/checkpoint_file.h"
#include "common/protocol/file_pieces.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

class IncomingState {
 public:
  // `order` starts from a checkpoint or from a model, and must outlive this.
  explicit IncomingState(const v1::TrainOrder& order);

  // Returns the state once `piece` completes the file. A model gives a state
  // with only weights. The error is Aborted if the file was damaged on its way,
  // and InvalidArgument if it arrived whole but cannot be used.
  absl::StatusOr<std::optional<TrainingState>> Add(const v1::FilePiece& piece);

 private:
  const v1::TrainOrder& order_;
  FileAssembler file_;
};

}  // namespace lockstep::worker
