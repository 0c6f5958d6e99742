#include "coordinator/store/rebuild.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/files/durable_file.h"
#include "common/job/run_state.h"
#include "common/rpc/state_folder.h"
#include "coordinator/state/run_commands.h"
#include "coordinator/state/run_table.h"
#include "coordinator/store/audit.h"
#include "coordinator/store/run_restoration.h"
#include "coordinator/store/store.h"
#include "coordinator/store/uploads.h"

namespace lockstep::coordinator {
namespace {

namespace fs = std::filesystem;

using Records = std::vector<v1::JournalRecord>;

class Rebuilder {
 public:
  Rebuilder(const fs::path& state, std::ostream& report)
      : state_(state), checkpoints_(state / "checkpoints"), report_(report) {}

  absl::Status Run() {
    std::error_code error;
    for (int number = 1; !error; ++number) {
      salvage_ = state_ / "salvage" / absl::StrCat(number);
      if (fs::create_directories(salvage_, error)) break;
    }
    if (error) return Failure(salvage_, error);
    ABSL_RETURN_IF_ERROR(TakeStock());
    for (const auto& [id, files] : files_by_run_)
      ABSL_RETURN_IF_ERROR(Restore(id, files));
    return Install();
  }

 private:
  static absl::Status Failure(const fs::path& path,
                              const std::error_code& error) {
    return absl::InternalError(
        absl::StrFormat("cannot use %s: %s", path.string(), error.message()));
  }

  // Finds the records that survive, and sorts the files by run.
  absl::Status TakeStock() {
    ABSL_ASSIGN_OR_RETURN(const Records salvaged,
                          Journal::Salvage(state_, salvage_ / "copy"));
    for (const v1::JournalRecord& record : salvaged) {
      // A record that comes after a lost one may not apply.
      if (!salvaged_.Apply(record).ok()) continue;
      files_by_run_[record.run()];
      if (record.has_deleted()) deletions_[record.run()] = record;
    }
    const std::set<std::string> named = salvaged_.Files();
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(checkpoints_, error)) {
      const std::string name = entry.path().filename();
      if (const auto run = RunOfCheckpoint(name)) {
        files_by_run_[*run].push_back(name);
      } else if (CameWithSubmission(name) && !named.contains(name)) {
        unclaimed_.insert(name);
      }
    }
    return error ? Failure(checkpoints_, error) : absl::OkStatus();
  }

  absl::Status Restore(RunId id, const std::vector<std::string>& files) {
    if (deletions_.contains(id)) {
      records_.push_back(deletions_[id]);
      unclaimed_.insert(files.begin(), files.end());
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(const FoundCheckpoints found,
                          ReadCheckpoints(checkpoints_, files));
    const bool known = salvaged_.all().contains(id);
    if (!known && found.checkpoints.empty()) {
      unclaimed_.insert(files.begin(), files.end());
      return absl::OkStatus();
    }
    StoredRun run = known ? salvaged_.all().at(id) : Resubmit(id, found);
    RestoreRun(found, run);
    AddRecords(run, files, records_);
    report_ << absl::StrFormat("%s (%s): %s, with %s", RunName(id),
                               Printable(run.job.name()),
                               StateName(run.stopped->state()),
                               Counted(run.checkpoints.size(), "checkpoint"));
    for (const std::string& file : files) {
      if (std::ranges::count(run.checkpoints, file, &v1::Checkpoint::file) == 0)
        report_ << "; it cannot go on from " << file << ", which stays";
    }
    if (!run.LatestFile() && LacksItsStart(run))
      report_ << "; " << kStartIsLost;
    report_ << '\n';
    return absl::OkStatus();
  }

  // Also looks for the run's upload among the files that no record names.
  StoredRun Resubmit(RunId id, const FoundCheckpoints& found) {
    StoredRun run = ResubmittedRun(id, found);
    v1::SubmitRequest& request = *run.submitted.mutable_request();
    for (const std::string& file : unclaimed_) {
      auto upload =
          RecognizeUpload(checkpoints_ / file, run.job, found.newest.plan());
      if (!upload) continue;
      *request.mutable_upload() = *std::move(upload);
      unclaimed_.erase(request.upload().file());
      break;
    }
    return run;
  }

  // Until the last step a coordinator refuses the folder, so a crash on the way
  // leads only to another rebuild.
  absl::Status Install() {
    const fs::path fresh = salvage_ / "new";
    std::error_code error;
    fs::create_directory(fresh, error);
    RunTable check;
    for (const v1::JournalRecord& record : records_)
      ABSL_RETURN_IF_ERROR(check.Apply(record));
    {
      ABSL_ASSIGN_OR_RETURN(const auto journal,
                            Journal::Read(fresh, [](const v1::JournalRecord&) {
                              return absl::OkStatus();
                            }));
      ABSL_RETURN_IF_ERROR(journal->Append(records_));
    }
    for (const std::string& file : unclaimed_) {
      ABSL_RETURN_IF_ERROR(Move(checkpoints_ / file, salvage_));
      report_ << "no run can use " << file << ", which is now in "
              << salvage_.string() << '\n';
    }
    ABSL_RETURN_IF_ERROR(SyncFolder(checkpoints_));
    if (fs::exists(state_ / kJournalFolder, error)) {
      ABSL_RETURN_IF_ERROR(Move(state_ / kJournalFolder, salvage_));
      report_ << "the old journal is now in " << salvage_.string() << '\n';
    }
    ABSL_RETURN_IF_ERROR(SyncFolder(salvage_));
    ABSL_RETURN_IF_ERROR(Move(fresh / kReceiptFile, state_));
    ABSL_RETURN_IF_ERROR(Move(fresh / kJournalFolder, state_));
    fs::remove(fresh, error);
    return SyncFolder(state_);
  }

  static absl::Status Move(const fs::path& file, const fs::path& folder) {
    std::error_code error;
    fs::rename(file, folder / file.filename(), error);
    return error ? Failure(file, error) : absl::OkStatus();
  }

  const fs::path state_;
  const fs::path checkpoints_;
  std::ostream& report_;
  fs::path salvage_;

  RunTable salvaged_;
  std::map<RunId, v1::JournalRecord> deletions_;
  std::map<RunId, std::vector<std::string>> files_by_run_;  // Has every run.
  std::set<std::string> unclaimed_;
  Records records_;
};

}  // namespace

absl::Status RebuildJournal(const std::string& state, std::ostream& report) {
  if (!HoldsState(state)) {
    return BadInput("%s holds no runs; name a state folder with --state",
                    state);
  }
  umask(077);
  RunTable runs;
  absl::Status opened =
      Store::Open(state, [&](const v1::JournalRecord& record) {
        return runs.Apply(record);
      }).status();
  if (opened.ok())
    report << "the journal in " << state << " is sound, and stays as it is\n";
  if (!absl::IsDataLoss(opened)) return opened;
  ABSL_ASSIGN_OR_RETURN(const auto lock, LockStateFolder(state));
  return Rebuilder(state, report).Run();
}

}  // namespace lockstep::coordinator
