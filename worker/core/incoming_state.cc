#include "worker/core/incoming_state.h"

#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/plan/inheritance.h"
#include "glog/logging.h"

namespace lockstep::worker {

IncomingState::IncomingState(const v1::TrainOrder& order) : order_(order) {
  CHECK(order.start() == v1::TrainOrder::START_CHECKPOINT ||
        order.start() == v1::TrainOrder::START_MODEL);
}

absl::StatusOr<std::optional<TrainingState>> IncomingState::Add(
    const v1::FilePiece& piece) {
  const absl::StatusOr<bool> whole = file_.Add(piece);
  if (!whole.ok()) return absl::AbortedError(whole.status().message());
  if (!*whole) return std::nullopt;

  const std::string bytes = std::move(file_.bytes());
  if (order_.start() == v1::TrainOrder::START_CHECKPOINT) {
    ABSL_ASSIGN_OR_RETURN(Checkpoint checkpoint, DecodeCheckpoint(bytes));
    return std::move(checkpoint.state);
  }
  TrainingState state;
  ABSL_ASSIGN_OR_RETURN(state.weights, FirstWeights(bytes, order_.job(),
                                                    order_.plan().encoding()));
  return state;
}

}  // namespace lockstep::worker
