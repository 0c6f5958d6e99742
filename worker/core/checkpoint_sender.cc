#include "worker/core/checkpoint_sender.h"

#include <utility>

#include "absl/status/status_macros.h"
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

absl::StatusOr<absl::Cord> FileOf(const v1::TrainOrder& order,
                                  const StateView& state,
                                  const v1::StateSummary& summary,
                                  bool with_history) {
  ABSL_ASSIGN_OR_RETURN(const Safetensors file,
                        EncodeCheckpoint(order.job(), order.plan(), state,
                                         summary, with_history));
  return file.View();
}

}  // namespace

absl::StatusOr<OutgoingState> OutgoingState::ToCoordinator(
    const v1::TrainOrder& order, const StateView& state,
    const v1::StateSummary& summary, bool with_history, FilePacing pacing,
    Effects& effects) {
  ABSL_ASSIGN_OR_RETURN(absl::Cord file,
                        FileOf(order, state, summary, with_history));
  // The coordinator can add the history only to a file that it holds whole.
  if (!with_history && std::cmp_greater(file.size(), pacing.window_bytes)) {
    ABSL_ASSIGN_OR_RETURN(file,
                          FileOf(order, state, summary, /*with_history=*/true));
  }
  return OutgoingState({std::move(file), {0}, pacing}, summary, {}, effects);
}

absl::StatusOr<OutgoingState> OutgoingState::ToNewcomers(
    const v1::TrainOrder& order, const StateView& state, FilePacing pacing,
    Effects& effects) {
  const v1::StateSummary summary = Summarize(state);
  ABSL_ASSIGN_OR_RETURN(absl::Cord file,
                        FileOf(order, state, summary, /*with_history=*/true));
  std::vector<int64_t> ranks;
  for (const v1::Peer& peer : order.newcomers()) ranks.push_back(peer.rank());
  return OutgoingState({std::move(file), ranks, pacing}, summary,
                       {order.newcomers().begin(), order.newcomers().end()},
                       effects);
}

OutgoingState::OutgoingState(FileSender file, v1::StateSummary summary,
                             std::vector<v1::Peer> newcomers, Effects& effects)
    : file_(std::move(file)),
      summary_(std::move(summary)),
      newcomers_(std::move(newcomers)) {
  SendNextPieces(effects);
}

void OutgoingState::OnTaken(const v1::Taken& taken, Effects& effects) {
  file_.OnTaken(taken.rank(), taken.offset());
  SendNextPieces(effects);
}

void OutgoingState::SendNextPieces(Effects& effects) {
  for (v1::FilePiece& piece : file_.NextPieces()) {
    for (const v1::Peer& peer : newcomers_)
      *effects.AddPeerMessage(peer).mutable_file() = piece;
    if (!newcomers_.empty()) continue;
    v1::CheckpointPiece& sent = *effects.AddMessage().mutable_checkpoint();
    *sent.mutable_state() = summary_;
    *sent.mutable_piece() = std::move(piece);
  }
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
  CHECK(due_ && !in_flight());
  due_ = false;
  if (!IsLeader(order_)) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(
      outgoing_,
      OutgoingState::ToCoordinator(
          order_, state, summary,
          IncludesHistory(order_.job().checkpoint(), state), pacing_, effects));
  return absl::OkStatus();
}

void CheckpointSender::OnTaken(const v1::Taken& taken, Effects& effects) {
  if (outgoing_) outgoing_->OnTaken(taken, effects);
}

void CheckpointSender::OnSaved() {
  // Otherwise it is a repeat, and of an earlier checkpoint.
  if (!reads_state()) outgoing_.reset();
}

}  // namespace lockstep::worker
