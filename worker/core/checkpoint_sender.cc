#include "worker/core/checkpoint_sender.h"

#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/protocol/file_pieces.h"
#include "glog/logging.h"
#include "worker/core/held_run.h"

namespace lockstep::worker {
namespace {

// The history grows with every epoch, so putting it in each of many checkpoints
// would cost the square of the epochs. Once it outweighs the rest of the file,
// frequent checkpoints leave it out, and the coordinator's journal supplies it.
bool IncludesHistory(const v1::CheckpointOptions& options,
                     const StateView& state) {
  constexpr int64_t kEpochsAlwaysIncluded = 20;
  // About this many weights take as much room as one epoch's report.
  constexpr int64_t kWeightsPerEpochReport = 500;
  const bool frequent = options.has_keep_best() || options.has_every_epochs() ||
                        options.has_every_steps();
  const int64_t most_epochs =
      kEpochsAlwaysIncluded +
      std::ssize(state.weights) / kWeightsPerEpochReport;
  return !frequent || state.progress.history_size() <= most_epochs;
}

absl::Status SendInPieces(const v1::TrainOrder& order, const StateView& state,
                          const v1::StateSummary& summary, bool with_history,
                          int64_t piece_bytes, Effects& effects) {
  ABSL_ASSIGN_OR_RETURN(
      const std::string file,
      EncodeCheckpoint(order.job(), order.plan(), state, with_history));
  for (v1::FilePiece& piece : CutIntoPieces(file, piece_bytes)) {
    v1::CheckpointPiece& sent = *effects.AddMessage().mutable_checkpoint();
    *sent.mutable_state() = summary;
    *sent.mutable_piece() = std::move(piece);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SendWholeCheckpoint(const v1::TrainOrder& order,
                                 const StateView& state, int64_t piece_bytes,
                                 Effects& effects) {
  return SendInPieces(order, state, Summarize(state), /*with_history=*/true,
                      piece_bytes, effects);
}

void CheckpointSender::OnStepEnded(int64_t step) {
  const int64_t every = order_.job().checkpoint().every_steps();
  due_ |= every > 0 && step % every == 0;
}

void CheckpointSender::OnEpochEnded(int64_t epoch) {
  const v1::CheckpointOptions& options = order_.job().checkpoint();
  // Under keep_best, the coordinator picks the best from all the epochs.
  due_ |= options.has_keep_best() ||
          (options.has_every_epochs() && epoch % options.every_epochs() == 0);
}

absl::Status CheckpointSender::Send(const StateView& state,
                                    const v1::StateSummary& summary,
                                    Effects& effects) {
  CHECK(due_ && !in_flight_);
  due_ = false;
  if (!IsLeader(order_)) return absl::OkStatus();
  in_flight_ = true;
  return SendInPieces(order_, state, summary,
                      IncludesHistory(order_.job().checkpoint(), state),
                      piece_bytes_, effects);
}

}  // namespace lockstep::worker
