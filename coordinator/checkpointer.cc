#include "coordinator/checkpointer.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "common/job/run_state.h"

namespace lockstep::coordinator {

std::string NewFileName(std::string_view prefix, Context& context) {
  return absl::StrFormat("%s-%016x.safetensors", prefix, context.NewId());
}

void Checkpointer::NewGeneration() {
  asked_ = false;
  arriving_.Clear();
  assembler_ = {};
  whole_ = false;
  confirmed_.clear();
}

bool Checkpointer::TakeDue() {
  const v1::CheckpointOptions& options = run_.job.checkpoint();
  const bool by_clock =
      options.has_every_seconds() || !options.has_every_steps();
  const bool due =
      requested_ || (by_clock && context_.uptime - last_saved_ >=
                                     absl::Seconds(options.every_seconds()));
  return due && !writing_ && !std::exchange(asked_, true);
}

absl::Status Checkpointer::Receive(const v1::CheckpointPiece& piece,
                                   Effects& effects) {
  const int64_t position = Position(piece.state().outcome());
  if (position < Position(arriving_.state().outcome())) return absl::OkStatus();
  if (position > Position(arriving_.state().outcome())) {
    *arriving_.mutable_state() = piece.state();
    arriving_.set_bytes(piece.piece().size());
    arriving_.set_checksum(piece.piece().checksum());
    assembler_ = {};
    whole_ = false;
  }
  ABSL_ASSIGN_OR_RETURN(const bool completed, assembler_.Add(piece.piece()));
  whole_ |= completed;
  WriteIfReady(effects);
  return absl::OkStatus();
}

void Checkpointer::Confirm(const v1::StateSummary& state, Effects& effects) {
  confirmed_.insert(state.digest());
  WriteIfReady(effects);
}

void Checkpointer::WriteIfReady(Effects& effects) {
  if (!whole_ || writing_ || confirmed_.erase(arriving_.state().digest()) == 0)
    return;
  whole_ = false;
  writing_ = arriving_;
  writing_->set_file(
      NewFileName(absl::StrCat(RunName(run_.id), "-step-",
                               arriving_.state().outcome().steps()),
                  context_));
  writing_->set_unix_seconds(absl::ToUnixSeconds(context_.now));
  effects.writes.push_back(
      {run_.id, writing_->file(), std::exchange(assembler_.bytes(), {})});
}

void Checkpointer::Written(bool succeeded, Effects& effects) {
  const v1::Checkpoint checkpoint = *std::exchange(writing_, std::nullopt);
  if (!succeeded) return;
  *effects.Record(run_.id).mutable_saved() = checkpoint;
  for (int i = 0;
       i <= std::ssize(run_.checkpoints) - run_.job.checkpoint().keep(); ++i)
    effects.Drop(run_.id, run_.checkpoints[i].file());
  last_saved_ = context_.uptime;
  requested_ = asked_ = false;
}

}  // namespace lockstep::coordinator
