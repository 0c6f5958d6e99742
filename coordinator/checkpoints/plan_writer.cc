#include "coordinator/checkpoints/plan_writer.h"

#include "common/data/spec/vocabularies.h"

namespace lockstep::coordinator {

void PlanWriter::NewGeneration(Effects& effects) {
  if (!file_.empty()) effects.removals.push_back(std::exchange(file_, {}));
  plan_.reset();
  incoming_.reset();
}

absl::Status PlanWriter::TakePiece(WorkerId from, const v1::FilePiece& piece) {
  if (!incoming_) incoming_.emplace(from, context_.options.files);
  return incoming_->Add(piece);
}

void PlanWriter::Written(uint64_t generation, Effects& effects) {
  writing_ = false;
  if (!file_.empty())
    effects.SendTaken(incoming_->sender(), generation, incoming_->taken());
}

bool PlanWriter::Advance(Effects& effects) {
  if (writing_) return false;
  if (incoming_ && incoming_->HasBytes(/*with_last=*/true)) {
    if (file_.empty()) file_ = context_.NewFileName("ids");
    effects.writes.push_back(
        {run_, file_, incoming_->TakeBytes(), incoming_->complete()});
    writing_ = true;
    return false;
  }
  if (!plan_) return false;
  if (LacksVocabularies(plan_->encoding())) {
    if (!incoming_ || !incoming_->complete()) return false;
    v1::Checkpoint& stored = *effects.Record(run_).mutable_ids();
    stored.set_file(std::exchange(file_, {}));
    stored.set_bytes(incoming_->size());
    stored.set_checksum(incoming_->checksum());
  }
  *effects.Record(run_).mutable_planned() = *std::exchange(plan_, {});
  return true;
}

}  // namespace lockstep::coordinator
