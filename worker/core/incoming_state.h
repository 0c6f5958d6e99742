// Receives the state that a worker is to start from, when it does not hold that
// state itself. The coordinator or a peer sends the file in pieces, right after
// the TrainOrder. checkpoint_sender.h is the other direction.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "common/base/pages.h"
#include "common/protocol/file_pieces.h"
#include "common/train/training_state.h"
#include "proto/worker.pb.h"
#include "worker/core/effects.h"

namespace lockstep::worker {

// The file's memory is given back as the state takes shape, so the two together
// are never much larger than one.
class IncomingState {
 public:
  // `order` starts from a file, and must outlive this. A checkpoint's
  // vocabularies go to `encoding`, which is the order's own. A file of more
  // than `memory_bytes` is refused.
  IncomingState(const v1::TrainOrder& order, v1::Encoding& encoding,
                int64_t memory_bytes)
      : order_(order), encoding_(encoding), memory_bytes_(memory_bytes) {}

  // Returns the state once `piece` completes the file. A model gives a state
  // with only weights. The error is Aborted if the file was damaged on its way,
  // and InvalidArgument if it cannot be used.
  absl::StatusOr<std::optional<TrainingState>> Add(const v1::FilePiece& piece,
                                                   Effects& effects);

 private:
  absl::StatusOr<TrainingState> Decode();

  const v1::TrainOrder& order_;
  v1::Encoding& encoding_;
  const int64_t memory_bytes_;
  PieceSequence pieces_;
  Pages file_;
};

}  // namespace lockstep::worker
