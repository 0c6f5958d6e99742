#include "coordinator/store/audit.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/rpc/state_folder.h"

namespace lockstep::coordinator {

std::optional<RunId> RunOfCheckpoint(const std::string& file) {
  constexpr size_t kStart = std::string_view("run-").size();
  RunId run = 0;
  if (IsStoredName(file) && file.starts_with("run-") &&
      absl::SimpleAtoi(file.substr(kStart, file.find("-step-") - kStart), &run))
    return run;
  return std::nullopt;
}

bool CameWithSubmission(const std::string& file) {
  return IsStoredName(file) && !file.starts_with("run-");
}

Audit::Audit(const std::filesystem::path& checkpoints) {
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator(checkpoints, ignored)) {
    const std::string name = entry.path().filename();
    if (RunOfCheckpoint(name)) unrecorded_.insert(name);
    has_files_ |= IsStoredName(name);
  }
}

void Audit::See(const v1::JournalRecord& record) {
  State& state = runs_[record.run()];
  if (record.has_saved()) unrecorded_.erase(record.saved().file());
  if (record.has_resumed()) state = State::kUnfinished;
  if (record.has_deleted()) state = State::kDeleted;
  if (record.has_stopped()) {
    state = record.stopped().state() == v1::RUN_STATE_SUCCEEDED
                ? State::kSucceeded
                : State::kUnfinished;
  }
}

absl::Status Audit::Verdict(bool journal_is_new, bool has_receipt) const {
  if (journal_is_new && has_files_) {
    return absl::DataLossError(
        "it is missing or empty, but checkpoints/ is not");
  }
  std::set<RunId> excused;
  for (const std::string& file : unrecorded_) {
    const auto run = runs_.find(*RunOfCheckpoint(file));
    if (run != runs_.end() && run->second == State::kDeleted) continue;
    // A crash can come between a run's newest file and its record. Only a
    // receipt tells that from a record that was lost.
    if (has_receipt && run != runs_.end() &&
        run->second == State::kUnfinished && excused.insert(run->first).second)
      continue;
    return absl::DataLossError(
        absl::StrCat("it has no record of checkpoints/", file));
  }
  // Even a deleted run keeps a record.
  if (!has_receipt && !runs_.empty() &&
      runs_.rbegin()->first != std::ssize(runs_))
    return absl::DataLossError("some of its runs are gone");
  return absl::OkStatus();
}

std::vector<std::string> Audit::Excused() const {
  std::vector<std::string> files;
  for (const std::string& file : unrecorded_) {
    const auto run = runs_.find(*RunOfCheckpoint(file));
    if (run != runs_.end() && run->second == State::kUnfinished)
      files.push_back(file);
  }
  return files;
}

}  // namespace lockstep::coordinator
