#include "worker/core/incoming_state.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/spec/vocabularies.h"
#include "common/plan/inheritance.h"

namespace lockstep::worker {

absl::StatusOr<std::optional<TrainingState>> IncomingState::Add(
    const v1::FilePiece& piece, Effects& effects) {
  const absl::StatusOr<bool> is_next = pieces_.Accept(piece);
  if (!is_next.ok()) return absl::AbortedError(is_next.status().message());
  if (!*is_next) return std::nullopt;
  if (piece.size() > memory_bytes_) {
    return BadInput(
        "the file to start from has %s MiB, and the limit is %s MiB of memory; "
        "raise the worker's --max-memory",
        Grouped(piece.size() >> 20), Grouped(memory_bytes_ >> 20));
  }
  if (piece.offset() == 0) file_ = Pages(piece.size());
  std::ranges::copy(piece.data(), file_.data() + piece.offset());
  if (pieces_.complete()) return Decode();

  v1::Taken& taken =
      order_.start() == v1::TrainOrder::START_PEER
          ? *effects.AddPeerMessage(order_.source()).mutable_taken()
          : *effects.AddMessage().mutable_taken();
  taken.set_offset(pieces_.received());
  taken.set_rank(order_.rank());
  return std::nullopt;
}

absl::StatusOr<TrainingState> IncomingState::Decode() {
  const auto pages = std::make_shared<const Pages>(std::move(file_));
  const SharedBytes file({pages->data(), pages->size()}, pages);
  const auto release = [&](std::string_view part) { pages->Release(part); };
  if (order_.start() != v1::TrainOrder::START_MODEL) {
    ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, DecodeCheckpoint(file));
    ShareVocabularies(checkpoint.plan.encoding(), encoding_);
    return TrainingState::MovedFrom(checkpoint.state(), release);
  }
  TrainingState state;
  ABSL_ASSIGN_OR_RETURN(
      state.weights,
      FirstWeights(file, order_.job(), order_.plan().encoding(), release));
  return state;
}

}  // namespace lockstep::worker
