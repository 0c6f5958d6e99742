#include "coordinator/checkpoints/checkpoint_reader.h"

#include <algorithm>
#include <utility>

#include "coordinator/checkpoints/stored_checkpoint.h"
#include "coordinator/state/run_commands.h"
#include "glog/logging.h"

namespace lockstep::coordinator {

void CheckpointReader::Check(const v1::Checkpoint& checkpoint,
                             Effects& effects) {
  CHECK(!reading());
  Forget();
  reading_ = effects.reads.emplace_back(run_.id, checkpoint.file());
}

void CheckpointReader::Forget() {
  file_.clear();
  header_ = {};
  window_.reset();
}

absl::Status CheckpointReader::Finish(absl::StatusOr<FileData> data,
                                      Effects& effects) {
  CHECK(effects.empty());
  const ReadTask task = *std::exchange(reading_, std::nullopt);
  if (task.size == 0) return FinishCheck(task.file, data, effects);
  if (!window_) return absl::OkStatus();
  if (!data.ok()) return absl::AbortedError(data.status().message());
  SendPieces(task.offset - body_ + std::ssize(header_),
             absl::Cord(std::move(data->bytes)), effects);
  SendMore(effects);
  return absl::OkStatus();
}

absl::Status CheckpointReader::FinishCheck(
    const std::string& file, const absl::StatusOr<FileData>& survey,
    Effects& effects) {
  // A `fetch` may have struck it off in the meantime.
  const v1::Checkpoint* const wanted = run_.LatestFile();
  if (!wanted || wanted->file() != file) return absl::OkStatus();
  absl::StatusOr<std::string> header =
      survey.ok() ? WholeHeader(*wanted, *survey, run_.history)
                  : survey.status();
  if (header.ok()) {
    file_ = file;
    header_ = *std::move(header);
    body_ = std::ssize(survey->bytes);
    body_size_ = survey->file_size - body_;
    return absl::OkStatus();
  }
  if (!absl::IsDataLoss(header.status()) && !absl::IsNotFound(header.status()))
    return header.status();
  effects = DiscardDamaged(run_, file, context_);
  return absl::OkStatus();
}

void CheckpointReader::Send(std::vector<WorkerId> receivers,
                            uint64_t generation, Effects& effects) {
  if (receivers.empty()) return Forget();
  CHECK(!reading() && !file_.empty());
  receivers_ = std::move(receivers);
  generation_ = generation;
  window_.emplace(std::ssize(header_) + body_size_, receivers_,
                  context_.options.files.window_bytes);
  SendMore(effects);
}

void CheckpointReader::OnTaken(WorkerId receiver, int64_t offset,
                               Effects& effects) {
  if (!window_) return;
  window_->OnTaken(receiver, offset);
  SendMore(effects);
}

void CheckpointReader::SendMore(Effects& effects) {
  if (reading()) return;
  const auto [offset, size] = window_->Next();
  const int64_t header_size = std::ssize(header_);
  const int64_t held = std::clamp<int64_t>(header_size - offset, 0, size);
  if (held > 0)
    SendPieces(offset, absl::Cord(header_.substr(offset, held)), effects);
  if (held < size) {
    reading_ = effects.reads.emplace_back(
        run_.id, file_, body_ + offset + held - header_size, size - held);
  } else if (window_->all_sent()) {
    Forget();
  }
}

void CheckpointReader::SendPieces(int64_t offset, const absl::Cord& bytes,
                                  Effects& effects) {
  for (v1::FilePiece& piece :
       CutIntoPieces(bytes, offset, window_->file_size(),
                     context_.options.files.piece_bytes)) {
    v1::CoordinatorMessage message;
    *message.mutable_file() = std::move(piece);
    effects.Send(receivers_, generation_, std::move(message));
  }
}

}  // namespace lockstep::coordinator
