#include "coordinator/store/store.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/files/durable_file.h"
#include "common/files/private_folder.h"
#include "common/rpc/state_folder.h"
#include "coordinator/store/audit.h"
#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

namespace fs = std::filesystem;

// An older release may have left the folder open to other users.
void KeepOthersOut(const fs::path& folder) {
  std::error_code not_ours;
  fs::permissions(folder, fs::perms::group_all | fs::perms::others_all,
                  fs::perm_options::remove, not_ours);
}

// Moves a checkpoint that has no record out of Sweep()'s way. A crash usually
// left it, but a backup that was copied over its own folder looks the same, and
// then the file may be the only copy of a finished run.
absl::Status SetAside(const fs::path& folder, const std::string& name) {
  const fs::path file = folder / "checkpoints" / name;
  MakePrivateFolder(folder / "salvage").IgnoreError();
  std::error_code error;
  // The second place needs no new folder, for which a full disk has no room.
  for (const fs::path& place :
       {folder / "salvage" / name, file.parent_path() / ("salvage-" + name)}) {
    fs::rename(file, place, error);
    if (error) continue;
    LOG(WARNING) << "the journal has no record of " << name << ", which is now "
                 << place.string();
    return absl::OkStatus();
  }
  return absl::InternalError(
      absl::StrFormat("cannot move %s, which the journal has no record of: %s",
                      file.string(), error.message()));
}

absl::StatusOr<std::unique_ptr<Journal>> ReadWholeJournal(
    const fs::path& folder, Replay replay, Audit& audit) {
  auto journal = Journal::Read(folder, [&](const v1::JournalRecord& record) {
    audit.See(record);
    return replay(record);
  });
  const absl::Status verdict =
      journal.ok()
          ? audit.Verdict((*journal)->is_new(), (*journal)->has_receipt())
          : journal.status();
  if (!absl::IsDataLoss(verdict)) return journal;
  return absl::DataLossError(absl::StrFormat(
      "the journal in %s is damaged or has lost records (%s). Nothing was "
      "removed: restore a backup, or run `lockstep rebuild --state %s` to make "
      "a new journal from the checkpoints",
      folder.string(), verdict.message(), folder.string()));
}

// Deleting a run frees room, and a run must be stopped before it is deleted.
bool LeadsToRoom(const v1::JournalRecord& record) {
  return record.has_deleted() || record.has_stopped();
}

}  // namespace

// RocksDB has a lock too, but lets go of it while the journal is reopened.
absl::StatusOr<std::unique_ptr<FileLock>> LockStateFolder(
    const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder / "checkpoints", error);
  if (error) {
    return BadInput(
        "cannot keep state in %s: %s; choose another folder with --state",
        folder.string(), error.message());
  }
  KeepOthersOut(folder / "checkpoints");
  auto lock = FileLock::Take(LockFile(folder), /*wait=*/false);
  if (absl::IsFailedPrecondition(lock.status())) return FolderIsInUse(folder);
  return lock;
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& folder,
                                                   Replay replay) {
  ABSL_ASSIGN_OR_RETURN(auto lock, LockStateFolder(folder));
  Audit audit(fs::path(folder) / "checkpoints");
  ABSL_ASSIGN_OR_RETURN(auto journal, ReadWholeJournal(folder, replay, audit));
  for (const std::string& file : audit.Excused())
    ABSL_RETURN_IF_ERROR(SetAside(folder, file));
  auto store =
      absl::WrapUnique(new Store(folder, std::move(lock), std::move(journal)));
  const bool compacted = store->reserve_.HasRoomBeside() &&
                         store->journal_->OpenForWriting(/*compact=*/true).ok();
  if (!compacted) {
    store->reserve_.Release();
    ABSL_RETURN_IF_ERROR(store->journal_->OpenForWriting(/*compact=*/false));
  }
  KeepOthersOut(store->folder_ / kJournalFolder);
  return store;
}

Store::Store(fs::path folder, std::unique_ptr<FileLock> lock,
             std::unique_ptr<Journal> journal)
    : folder_(std::move(folder)),
      lock_(std::move(lock)),
      files_(folder_ / "checkpoints"),
      reserve_(folder_ / "reserve"),
      journal_(std::move(journal)) {}

absl::Status Store::Append(absl::Span<const v1::JournalRecord> records) {
  absl::Status stored = journal_->Append(records);
  if (!stored.ok() && std::ranges::any_of(records, LeadsToRoom)) {
    reserve_.Release();
    stored = journal_->Append(records);
    reserve_.Refill();
  }
  if (!stored.ok()) {
    for (const v1::JournalRecord& record : records) {
      if (record.has_saved()) doubtful_files_.push_back(record.saved().file());
    }
    return stored;
  }
  for (const std::string& file : std::exchange(doubtful_files_, {}))
    files_.Remove(file);
  return absl::OkStatus();
}

absl::Status Store::AdoptRestoredFiles() const {
  std::error_code absent;
  if (!fs::exists(RestoredFolder(), absent)) return absl::OkStatus();
  for (const auto& entry : fs::directory_iterator(RestoredFolder(), absent)) {
    const std::string name = entry.path().filename();
    std::error_code error;
    if (name.starts_with(".lockstep-")) {
      fs::remove(entry.path(), error);
    } else if (IsStoredName(name)) {
      fs::rename(entry.path(), files_.PathOf(name), error);
    }
    if (error) {
      return absl::InternalError(absl::StrFormat(
          "cannot move %s: %s", entry.path().string(), error.message()));
    }
  }
  fs::remove(RestoredFolder(), absent);
  return SyncFolder(folder_ / "checkpoints");
}

void Store::Sweep(const std::set<std::string>& checkpoints) const {
  std::error_code ignored;
  for (const auto& entry :
       fs::directory_iterator(folder_ / "snapshots", ignored)) {
    if (std::ranges::all_of(entry.path().filename().string(),
                            absl::ascii_isdigit))
      fs::remove_all(entry.path(), ignored);
  }
  for (const auto& entry :
       fs::directory_iterator(folder_ / "checkpoints", ignored)) {
    const std::string name = entry.path().filename();
    const bool ours = IsStoredName(name) || name.starts_with(".lockstep-");
    if (ours && !checkpoints.contains(name)) fs::remove(entry.path(), ignored);
  }
}

absl::StatusOr<fs::path> Store::Snapshot(
    const std::set<std::string>& checkpoints) {
  fs::path copy = folder_ / "snapshots" / absl::StrCat(++snapshots_);
  std::error_code error;
  fs::create_directories(copy / "checkpoints", error);
  KeepOthersOut(folder_ / "snapshots");
  for (const std::string& file : checkpoints) {
    if (error) break;
    fs::create_hard_link(files_.PathOf(file), copy / "checkpoints" / file,
                         error);
    // A lost file is damage, which the copy's coordinator will report in turn.
    if (error == std::errc::no_such_file_or_directory) error.clear();
  }
  absl::Status status =
      error ? absl::InternalError(absl::StrFormat(
                  "cannot fill %s: %s", copy.string(), error.message()))
            : journal_->CopyTo(copy);
  if (status.ok()) return copy;
  fs::remove_all(copy, error);
  return status;
}

}  // namespace lockstep::coordinator
