#include "coordinator/store/rebuild.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/job/run_state.h"
#include "common/rpc/state_files.h"
#include "coordinator/state/run_commands.h"
#include "coordinator/state/run_table.h"
#include "coordinator/state/stored_checkpoint.h"
#include "coordinator/store/audit.h"
#include "coordinator/store/store.h"
#include "coordinator/store/uploads.h"

namespace lockstep::coordinator {
namespace {

namespace fs = std::filesystem;

using Records = std::vector<v1::JournalRecord>;

uint64_t NewLineage() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>(1)(random);
}

int64_t PositionOf(const v1::Checkpoint& checkpoint) {
  return Position(checkpoint.state().outcome());
}

int64_t ModifiedSeconds(const fs::path& path) {
  struct stat status = {};
  stat(path.c_str(), &status);
  return status.st_mtime;
}

// What the sound ones among a run's files say.
struct Findings {
  std::vector<v1::Checkpoint> checkpoints;
  v1::CheckpointInfo newest;
  std::vector<v1::EpochReport> history;  // The longest.
};

absl::StatusOr<Findings> ReadCheckpoints(
    const fs::path& folder, const std::vector<std::string>& files) {
  Findings found;
  int64_t furthest = -1;
  for (const std::string& file : files) {
    ABSL_ASSIGN_OR_RETURN(
        const std::string bytes,
        ReadFile(folder / file, std::numeric_limits<int64_t>::max()));
    absl::StatusOr<CheckpointContents> contents = ReadContents(bytes);
    if (!contents.ok()) continue;
    v1::Checkpoint& checkpoint = found.checkpoints.emplace_back();
    checkpoint.set_file(file);
    checkpoint.set_bytes(std::ssize(bytes));
    checkpoint.set_checksum(Digest(bytes));
    checkpoint.set_unix_seconds(ModifiedSeconds(folder / file));
    *checkpoint.mutable_state() = contents->state;
    const auto& history = contents->info.progress().history();
    if (history.size() > std::ssize(found.history))
      found.history.assign(history.begin(), history.end());
    if (PositionOf(checkpoint) <= furthest) continue;
    furthest = PositionOf(checkpoint);
    found.newest = std::move(contents->info);
  }
  std::ranges::sort(found.checkpoints, {}, PositionOf);
  return found;
}

// Brings `run` up to date with its files.
void Adopt(const Findings& found, StoredRun& run) {
  if (found.checkpoints.empty()) return;
  if (!run.plan) run.plan = found.newest.plan();
  if (found.history.size() > run.history.size()) run.history = found.history;
  const auto among = [](const std::vector<v1::Checkpoint>& list,
                        const v1::Checkpoint& checkpoint) {
    return std::ranges::count(list, checkpoint.file(), &v1::Checkpoint::file) >
           0;
  };
  const v1::Checkpoint* const latest = run.LatestCheckpoint();
  if (!latest || PositionOf(*latest) < PositionOf(found.checkpoints.back())) {
    run.job = found.newest.job();
    run.stopped.reset();
    // These have made way for the newer ones.
    std::erase_if(run.checkpoints, [&](const v1::Checkpoint& checkpoint) {
      return !among(found.checkpoints, checkpoint);
    });
  }
  for (const v1::Checkpoint& checkpoint : found.checkpoints) {
    if (!among(run.checkpoints, checkpoint) &&
        checkpoint.state().outcome().epochs() <= std::ssize(run.history))
      run.checkpoints.push_back(checkpoint);
  }
  std::ranges::stable_sort(run.checkpoints, {}, PositionOf);
}

// A lost record may have cancelled it, so no run starts by itself.
void Settle(StoredRun& run) {
  if (run.stopped) return;
  v1::Stopped& stopped = run.stopped.emplace();
  const v1::Checkpoint* const latest = run.LatestCheckpoint();
  if (latest && IsFinal(latest->state().outcome(), run.job)) {
    stopped.set_state(v1::RUN_STATE_SUCCEEDED);
  } else if (!latest && LacksItsStart(run)) {
    stopped.set_state(v1::RUN_STATE_FAILED);
    stopped.set_reason(kStartIsLost);
  } else {
    stopped.set_state(v1::RUN_STATE_PAUSED);
    stopped.set_reason("the journal was rebuilt; resume the run to go on");
  }
  // --expire-days counts from this, and must not take what was just rescued.
  stopped.set_unix_seconds(absl::ToUnixSeconds(absl::Now()));
}

// The records that replay to `run`. Those of its `files` that it does not list
// become unusable, and so stay until the run is deleted.
void AddRecords(const StoredRun& run, const std::vector<std::string>& files,
                Records& records) {
  const auto add = [&]() -> v1::JournalRecord& {
    records.emplace_back().set_run(run.id);
    return records.back();
  };
  const v1::SubmitRequest& request = run.submitted.request();
  *add().mutable_submitted() = run.submitted;
  if (run.plan && !request.has_checkpoint())
    *add().mutable_planned() = *run.plan;
  for (size_t i = request.checkpoint().history_size(); i < run.history.size();
       ++i)
    *add().mutable_epoch() = run.history[i];
  *add().mutable_resumed() = run.job;
  add().set_rewound(NewLineage());
  for (const std::string& file : files) {
    if (std::ranges::count(run.checkpoints, file, &v1::Checkpoint::file) > 0)
      continue;
    add().mutable_saved()->set_file(file);
    add().set_unusable(file);
  }
  for (const v1::Checkpoint& checkpoint : run.checkpoints)
    *add().mutable_saved() = checkpoint;
  for (const v1::Incident& incident : run.incidents)
    *add().mutable_incident() = incident;
  *add().mutable_stopped() = *run.stopped;
}

class Rebuilder {
 public:
  Rebuilder(const fs::path& state, std::ostream& account)
      : state_(state), checkpoints_(state / "checkpoints"), account_(account) {}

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

  absl::Status TakeStock() {
    ABSL_ASSIGN_OR_RETURN(const Records salvaged,
                          Journal::Salvage(state_, salvage_ / "copy"));
    for (const v1::JournalRecord& record : salvaged) {
      // One that follows a hole may not fit.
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
    ABSL_ASSIGN_OR_RETURN(const Findings found,
                          ReadCheckpoints(checkpoints_, files));
    const bool known = salvaged_.all().contains(id);
    if (!known && found.checkpoints.empty()) {
      unclaimed_.insert(files.begin(), files.end());
      return absl::OkStatus();
    }
    StoredRun run = known ? salvaged_.all().at(id) : Resubmit(id, found);
    Adopt(found, run);
    Settle(run);
    AddRecords(run, files, records_);
    account_ << absl::StrFormat("%s (%s): %s, with %s", RunName(id),
                                Printable(run.job.name()),
                                StateName(run.stopped->state()),
                                Counted(run.checkpoints.size(), "checkpoint"));
    for (const std::string& file : files) {
      if (std::ranges::count(run.checkpoints, file, &v1::Checkpoint::file) == 0)
        account_ << "; it cannot go on from " << file << ", which stays";
    }
    if (!run.LatestFile() && LacksItsStart(run))
      account_ << "; " << kStartIsLost;
    account_ << '\n';
    return absl::OkStatus();
  }

  StoredRun Resubmit(RunId id, const Findings& found) {
    StoredRun run = {.id = id, .job = found.newest.job()};
    run.submitted.set_lineage(NewLineage());
    run.submitted.set_unix_seconds(found.checkpoints.front().unix_seconds());
    v1::SubmitRequest& request = *run.submitted.mutable_request();
    *request.mutable_job() = run.job;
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
      account_ << "no run can use " << file << ", which is now in "
               << salvage_.string() << '\n';
    }
    ABSL_RETURN_IF_ERROR(SyncFolder(checkpoints_));
    if (fs::exists(state_ / kJournalFolder, error)) {
      ABSL_RETURN_IF_ERROR(Move(state_ / kJournalFolder, salvage_));
      account_ << "the old journal is now in " << salvage_.string() << '\n';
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
  std::ostream& account_;
  fs::path salvage_;

  RunTable salvaged_;
  std::map<RunId, v1::JournalRecord> deletions_;
  std::map<RunId, std::vector<std::string>> files_by_run_;  // Has every run.
  std::set<std::string> unclaimed_;
  Records records_;
};

}  // namespace

absl::Status RebuildJournal(const std::string& state, std::ostream& account) {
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
    account << "the journal in " << state << " is sound, and stays as it is\n";
  if (!absl::IsDataLoss(opened)) return opened;
  ABSL_ASSIGN_OR_RETURN(const auto lock, LockStateFolder(state));
  return Rebuilder(state, account).Run();
}

}  // namespace lockstep::coordinator
