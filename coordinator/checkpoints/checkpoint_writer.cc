#include "coordinator/checkpoints/checkpoint_writer.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/job/monitor.h"
#include "common/job/run_state.h"
#include "coordinator/checkpoints/stored_checkpoint.h"
#include "glog/logging.h"

namespace lockstep::coordinator {

namespace {

// Returns the file that checkpoint.keep_best keeps once `added` is stored too.
std::string BestFile(const StoredRun& run, const v1::Checkpoint& added) {
  if (!run.job.checkpoint().has_keep_best()) return "";
  const v1::KeepBest& rule = run.job.checkpoint().keep_best();
  std::string file;
  double best = -INFINITY;
  for (size_t i = 0; i <= run.checkpoints.size(); ++i) {
    const v1::Checkpoint& each =
        i < run.checkpoints.size() ? run.checkpoints[i] : added;
    const v1::EpochReport* const epoch = run.EpochOf(each);
    const double score =
        epoch ? ScoreOf(*epoch, rule.monitor(), rule.mode()) : -INFINITY;
    if (score > best) {
      best = score;
      file = each.file();
    }
  }
  return file;
}

}  // namespace

void CheckpointWriter::NewGeneration(Effects& effects) {
  asked_ = false;
  if (arriving_.has_file()) effects.removals.push_back(arriving_.file());
  arriving_.Clear();
  incoming_.reset();
  confirmed_.clear();
}

bool CheckpointWriter::TakeDue() {
  // By default, checkpoints take at most about this share of the time.
  constexpr double kMostPaused = 0.05;
  const v1::CheckpointOptions& options = run_.job.checkpoint();
  const bool by_clock =
      options.has_every_seconds() || !options.has_every_steps();
  absl::Duration interval = absl::Seconds(options.every_seconds());
  if (!options.has_every_seconds())
    interval = std::max(interval, last_pause_ / kMostPaused);
  const bool due =
      requested_ || (by_clock && context_.uptime - last_saved_ >= interval);
  return due && !writing() && !std::exchange(asked_, true);
}

absl::StatusOr<bool> CheckpointWriter::Receive(
    WorkerId from, const v1::CheckpointPiece& piece) {
  const int64_t position = Position(piece.state().outcome());
  const int64_t expected = Position(arriving_.state().outcome());
  // No sender begins a file before it has sent all of the one before.
  if (position > expected && !arriving_.has_file()) {
    *arriving_.mutable_state() = piece.state();
    incoming_.emplace(from, context_.options.files);
    arriving_since_ = context_.uptime;
  } else if (position != expected || !incoming_) {
    return false;
  }
  ABSL_RETURN_IF_ERROR(incoming_->Add(piece.piece()));
  return IsReady();
}

bool CheckpointWriter::IsReady() const {
  return incoming_ && !writing() &&
         incoming_->HasBytes(confirmed_.contains(arriving_.state().digest()));
}

void CheckpointWriter::Confirm(const v1::StateSummary& state,
                               Effects& effects) {
  confirmed_.insert(state.digest());
  WriteIfReady(effects);
}

void CheckpointWriter::WriteIfReady(Effects& effects) {
  if (!IsReady()) return;
  if (!arriving_.has_file()) {
    arriving_.set_file(context_.NewFileName(absl::StrCat(
        RunName(run_.id), "-step-", arriving_.state().outcome().steps())));
  }
  WriteTask& write = effects.writes.emplace_back(
      run_.id, arriving_.file(), incoming_->TakeBytes(), incoming_->complete());
  appending_ = !write.last;
  if (appending_) return;

  confirmed_.erase(arriving_.state().digest());
  writing_ = arriving_;
  arriving_.clear_file();
  writing_->set_bytes(incoming_->size());
  writing_->set_checksum(incoming_->checksum());
  writing_->set_unix_seconds(absl::ToUnixSeconds(context_.now));
  if (incoming_->is_large()) {
    writing_history_ = true;
    last_pause_ = context_.uptime - arriving_since_;
  } else {
    std::string file(write.bytes);
    AddHistoryIfDue(effects, file);
    write.bytes = std::move(file);
  }
}

const IncomingFile* CheckpointWriter::Appended() {
  CHECK(std::exchange(appending_, false));
  return arriving_.has_file() ? &*incoming_ : nullptr;
}

// Workers leave a long history out of their checkpoints, since the journal has
// it. But if the journal is lost, a run can go on only from a file that has its
// history. Adding it each time the epochs have doubled keeps the cost linear.
void CheckpointWriter::AddHistoryIfDue(const Effects& effects,
                                       std::string& bytes) {
  writing_history_ = !LacksHistory(bytes);
  const bool still_listed =
      std::ranges::count(run_.checkpoints, with_history_.file(),
                         &v1::Checkpoint::file) > 0;
  if (writing_history_ ||
      (still_listed && writing_->state().outcome().epochs() <
                           2 * with_history_.state().outcome().epochs()))
    return;
  std::vector<v1::EpochReport> history = run_.history;
  for (const v1::JournalRecord& record : effects.records) {
    if (record.has_epoch()) history.push_back(record.epoch());
  }
  const absl::StatusOr<FileData> survey = ReadFor({}, FileInMemory(bytes));
  const absl::StatusOr<std::string> header =
      WholeHeader(*writing_, *survey, history);
  if (!header.ok()) return;
  bytes.replace(0, survey->bytes.size(), *header);
  writing_->set_bytes(std::ssize(bytes));
  writing_->set_checksum(Digest(bytes));
  writing_history_ = true;
}

void CheckpointWriter::Written(bool succeeded, Effects& effects) {
  CHECK(writing_.has_value());
  const v1::Checkpoint checkpoint = *std::exchange(writing_, std::nullopt);
  if (!succeeded) return;
  if (!writing_history_ &&
      checkpoint.state().outcome().epochs() > std::ssize(run_.history)) {
    // The journal failed to take an epoch that this file relies on it for.
    effects.removals.push_back(checkpoint.file());
    asked_ = false;
    return;
  }
  *effects.Record(run_.id).mutable_saved() = checkpoint;
  if (writing_history_) with_history_ = checkpoint;
  const std::string best = BestFile(run_, checkpoint);
  for (int i = 0;
       i <= std::ssize(run_.checkpoints) - run_.job.checkpoint().keep(); ++i) {
    const std::string& file = run_.checkpoints[i].file();
    if (file != best && file != with_history_.file())
      effects.Drop(run_.id, file);
  }
  last_saved_ = context_.uptime;
  requested_ = asked_ = false;
}

}  // namespace lockstep::coordinator
