#include "coordinator/mirror/mirror.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/base/random_id.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/any_path.h"
#include "common/data/storage/file_tree.h"
#include "common/files/private_folder.h"
#include "common/files/read_file.h"
#include "common/os/fault_point.h"
#include "common/rpc/state_folder.h"
#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

namespace fs = std::filesystem;

constexpr char kMemoryFile[] = "mirror-claims";
constexpr char kAddressFile[] = "mirror-address";

constexpr int kRememberedClaims = 1000;

// Null if the state folder has lost the file.
absl::StatusOr<FileHandle> OpenStored(const fs::path& state,
                                      const std::string& name) {
  const fs::path path = fs::absolute(state) / "checkpoints" / name;
  absl::StatusOr<FileHandle> file = OpenAnywhere(path);
  if (std::error_code error; !file.ok() && !fs::exists(path, error) && !error)
    return nullptr;
  return file;
}

void WarnOfSubfolders(const std::string& uri) {
  for (const FileEntry& entry :
       FileTree().Children(uri).value_or(std::vector<FileEntry>())) {
    LOG_IF(WARNING, entry.name().starts_with("aside-"))
        << "another coordinator has copied its runs to " << entry.path
        << "; give that as the mirror to get those";
  }
}

}  // namespace

absl::StatusOr<Mirror> Mirror::Open(std::string uri, const fs::path& state) {
  if (const absl::Status known = CheckLocation(uri); !known.ok())
    return BadInput("--mirror: %s", known.message());
  if (!HasScheme(uri)) {
    std::error_code ignored;
    uri = fs::weakly_canonical(fs::absolute(uri), ignored);
    if (absl::StrCat(uri, "/").starts_with(
            (fs::weakly_canonical(fs::absolute(state), ignored) / "")
                .string())) {
      return BadInput(
          "--mirror: %s would be lost with the state folder; name a place "
          "outside it",
          uri);
    }
  }
  while (uri.ends_with('/')) uri.pop_back();
  return Mirror(std::move(uri), state);
}

Mirror::Mirror(std::string uri, fs::path state)
    : given_(std::move(uri)), state_(std::move(state)), folder_(given_) {
  // Without the file it counts as a stranger, which is safe.
  if (!memory_.ParseFromString(
          ReadFile(state_ / kMemoryFile, 1 << 20).value_or("")))
    memory_.Clear();
}

absl::Status Mirror::Remember() const {
  return WriteDurably(state_ / kMemoryFile, memory_.SerializeAsString());
}

absl::StatusOr<Mirror::Head> Mirror::ReadHead() const {
  Head head;
  ABSL_ASSIGN_OR_RETURN(head.claim, folder_.Newest(MirrorFolder::kClaims));
  ABSL_ASSIGN_OR_RETURN(head.index, folder_.Newest(MirrorFolder::kIndexes));
  return head;
}

bool Mirror::Knows(std::string_view claim) const {
  return claim.empty() || std::ranges::count(memory_.claims(), claim) > 0;
}

bool Mirror::IsOurs(const Head& head) const {
  const std::string_view writer = ClaimOfIndex(head.index);
  // An old copy of this state folder knows the claim, but not its later
  // indexes.
  return Knows(head.claim) && Knows(writer) &&
         (writer != head.claim || NumberOfIndex(head.index) <= memory_.index());
}

absl::Status Mirror::Claim(const Head& head) {
  ABSL_RETURN_IF_ERROR(folder_.Prepare());
  const std::string claim = NewClaimName(std::max(head.claim, head.index));
  // An old claim may be the newest again, as when a mount comes back.
  auto& claims = *memory_.mutable_claims();
  if (claims.size() >= kRememberedClaims) claims.erase(claims.begin());
  memory_.add_claims(claim);
  ABSL_RETURN_IF_ERROR(Remember());
  ABSL_RETURN_IF_ERROR(WriteDurably(state_ / kAddressFile, given_));
  ABSL_RETURN_IF_ERROR(
      WriteAnywhere(folder_.PathOf(MirrorFolder::kClaims, claim), claim));
  claim_ = claim;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<v1::JournalRecord>> Mirror::Restore(
    const fs::path& destination) {
  ABSL_ASSIGN_OR_RETURN(const Head head, ReadHead());
  memory_.Clear();
  ABSL_RETURN_IF_ERROR(Claim(head));
  auto records = Fetch(destination);
  if (!records.ok()) {
    // The mirror's owner, if it has one, can then mend it.
    RemoveAnywhere(folder_.PathOf(MirrorFolder::kClaims, claim_)).IgnoreError();
    return records;
  }
  // The writer before may still be on its way to one more index.
  memory_.add_claims(head.claim);
  ABSL_RETURN_IF_ERROR(Remember());
  WarnOfSubfolders(given_);
  return records;
}

absl::StatusOr<std::vector<v1::JournalRecord>> Mirror::Fetch(
    const fs::path& destination) {
  ABSL_ASSIGN_OR_RETURN(const std::string name,
                        folder_.Newest(MirrorFolder::kIndexes));
  if (name.empty()) return std::vector<v1::JournalRecord>();
  ABSL_ASSIGN_OR_RETURN(const v1::MirrorIndex index, folder_.ReadIndex(name));
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> present,
                        folder_.List(MirrorFolder::kFiles));
  ABSL_RETURN_IF_ERROR(MakePrivateFolder(destination)).SetPrepend()
      << "cannot make " << destination.string() << ": ";
  std::vector<v1::JournalRecord> records(index.deleted().begin(),
                                         index.deleted().end());
  for (const v1::MirrorIndex::Run& run : index.runs()) {
    LOG(INFO) << "fetching " << RunName(run.id()) << " from " << uri();
    const std::string prefix = RunName(run.id()) + "-";
    if (const auto left = std::ranges::lower_bound(present, prefix);
        left == present.end() || !left->starts_with(prefix)) {
      LOG(WARNING) << RunName(run.id()) << " has been removed from the mirror";
      records.emplace_back().set_run(run.id());
      records.back().set_deleted("");
      continue;
    }
    const absl::StatusOr<v1::RunRecords> own = folder_.ReadRecords(run);
    if (absl::IsAborted(own.status())) return own.status();
    ABSL_RETURN_IF_ERROR(own.status()).SetAppend()
        << "; to start without that run, move " << prefix
        << "* out of that folder";
    records.insert(records.end(), own->records().begin(), own->records().end());
    for (const std::string& file : run.files()) {
      // The coordinator deals with a missing file as with one that its own disk
      // has lost. One that is there already is from an attempt that was cut
      // off.
      if (std::error_code ignored; !std::ranges::binary_search(present, file) ||
                                   fs::exists(destination / file, ignored))
        continue;
      const std::string path = folder_.PathOf(MirrorFolder::kFiles, file);
      ABSL_ASSIGN_OR_RETURN(const FileHandle source, OpenAnywhere(path));
      ABSL_RETURN_IF_ERROR(
          CopyAnywhere(*source, path, fs::absolute(destination) / file));
    }
  }
  std::ranges::stable_sort(records, {}, &v1::JournalRecord::run);
  // The records come from outside, and must replay before they are stored.
  RunTable table;
  for (const v1::JournalRecord& record : records)
    ABSL_RETURN_IF_ERROR(table.Apply(record));
  const auto is_plain = [](const std::string& file) {
    return IsStoredName(file) && fs::path(file).filename() == file;
  };
  if (!std::ranges::all_of(table.Files(), is_plain))
    return absl::DataLossError("it names a file that is no checkpoint");
  memory_.add_claims(ClaimOfIndex(name));
  return records;
}

absl::Status Mirror::Attach() {
  folder_ = MirrorFolder(given_);
  Head head;
  while (true) {
    ABSL_ASSIGN_OR_RETURN(head, ReadHead());
    if (!IsOurs(head)) {
      if (is_aside() || !memory_.has_aside())
        memory_.set_aside("aside-" + RandomId().substr(0, 12));
      folder_ = MirrorFolder(absl::StrCat(given_, "/", memory_.aside()));
    } else if (claim_.empty() || head.claim != claim_) {
      // The next turn sees whether another has claimed it at the same time.
      ABSL_RETURN_IF_ERROR(Claim(head));
    } else {
      break;
    }
  }
  runs_.clear();
  // Whatever is damaged there is simply written anew.
  const absl::StatusOr<v1::MirrorIndex> index =
      head.index.empty() ? v1::MirrorIndex() : folder_.ReadIndex(head.index);
  if (!absl::IsDataLoss(index.status())) ABSL_RETURN_IF_ERROR(index.status());
  for (int i = 0; index.ok() && i < index->runs_size(); ++i) {
    const v1::MirrorIndex::Run& run = index->runs(i);
    const absl::Status read = folder_.ReadRecords(run).status();
    if (absl::IsAborted(read)) return read;
    if (read.ok()) runs_[run.id()] = run;
  }
  is_attached_ = true;
  return absl::OkStatus();
}

absl::Status Mirror::ListFiles() {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> files,
                        folder_.List(MirrorFolder::kFiles));
  files_ = {files.begin(), files.end()};
  const auto has = [&](const std::string& name) {
    return files_.contains(name);
  };
  for (const auto& [id, run] : runs_) {
    if (!has(run.records()) || !std::ranges::all_of(run.files(), has))
      stale_.insert(id);
  }
  return absl::OkStatus();
}

absl::Status Mirror::CheckClaim() {
  ABSL_ASSIGN_OR_RETURN(const std::string newest,
                        folder_.Newest(MirrorFolder::kClaims));
  is_attached_ = newest == claim_;
  return absl::OkStatus();
}

absl::StatusOr<bool> Mirror::CopyFile(const std::string& name,
                                      FileHandle open) {
  if (files_.contains(name)) return true;
  if (!open) {
    ABSL_ASSIGN_OR_RETURN(open, OpenStored(state_, name));
  }
  if (!open) return false;
  ABSL_RETURN_IF_ERROR(
      CopyAnywhere(*open, name, folder_.PathOf(MirrorFolder::kFiles, name)));
  files_.insert(name);
  return true;
}

absl::Status Mirror::CopyRun(RunViewer view, RunId id) {
  std::optional<StoredRun> run;
  FileHandle newest;
  view([&](const RunTable& table) {
    const auto found = table.all().find(id);
    if (found == table.all().end()) return;
    run = found->second;
    // Once it is open, it can be copied even if newer ones replace it.
    if (const v1::Checkpoint* const latest = run->LatestFile();
        latest && !files_.contains(latest->file()))
      newest = OpenStored(state_, latest->file()).value_or(nullptr);
  });
  if (!run) {
    runs_.erase(id);
    return absl::OkStatus();
  }
  // The mirror's copy of a checkpoint that the disk has damaged is still good.
  std::erase_if(run->unusable_files, [&](const std::string& file) {
    return !files_.contains(file);
  });
  v1::MirrorIndex::Run entry;
  entry.set_id(id);
  for (const std::string& file : run->Files()) {
    const bool is_newest =
        run->LatestFile() && run->LatestFile()->file() == file;
    ABSL_ASSIGN_OR_RETURN(const bool copied,
                          CopyFile(file, is_newest ? newest : nullptr));
    if (copied) entry.add_files(file);
  }
  std::erase_if(run->checkpoints, [&](const v1::Checkpoint& checkpoint) {
    return !files_.contains(checkpoint.file());
  });
  std::vector<v1::JournalRecord> records;
  AddRecordsOf(*run, records);
  v1::RunRecords all;
  for (v1::JournalRecord& record : records)
    *all.add_records() = std::move(record);
  const std::string bytes = all.SerializeAsString();
  entry.set_checksum(Digest(bytes));
  if (const auto old = runs_.find(id);
      old != runs_.end() && old->second.checksum() == entry.checksum() &&
      files_.contains(old->second.records())) {
    entry.set_records(old->second.records());
  } else {
    entry.set_records(NewRecordsName(id));
    // A write that fails may still have left the file.
    files_.insert(entry.records());
    ABSL_RETURN_IF_ERROR(WriteAnywhere(
        folder_.PathOf(MirrorFolder::kFiles, entry.records()), bytes));
  }
  runs_[id] = std::move(entry);
  return absl::OkStatus();
}

absl::Status Mirror::RemoveUnused(const std::string& index) {
  for (const auto& [part, kept] : {std::pair(MirrorFolder::kIndexes, index),
                                   {MirrorFolder::kClaims, claim_}}) {
    ABSL_ASSIGN_OR_RETURN(const auto names, folder_.List(part));
    for (const std::string& name : names) {
      if (name < kept)
        ABSL_RETURN_IF_ERROR(RemoveAnywhere(folder_.PathOf(part, name)));
    }
  }
  std::set<std::string> unused = files_;
  for (const auto& [id, run] : runs_) {
    unused.erase(run.records());
    for (const std::string& file : run.files()) unused.erase(file);
  }
  for (const std::string& file : unused) {
    ABSL_RETURN_IF_ERROR(
        RemoveAnywhere(folder_.PathOf(MirrorFolder::kFiles, file)));
    files_.erase(file);
  }
  return absl::OkStatus();
}

absl::Status Mirror::Sync(RunViewer view, std::set<RunId> changed) {
  stale_.merge(changed);
  if (is_attached_) ABSL_RETURN_IF_ERROR(CheckClaim());
  v1::MirrorIndex index;
  std::string name;
  do {
    if (!is_attached_) {
      ABSL_RETURN_IF_ERROR(Attach());
      for (const auto& [id, run] : runs_) stale_.insert(id);
      view([&](const RunTable& table) {
        for (const auto& [id, run] : table.all()) stale_.insert(id);
      });
    }
    ABSL_RETURN_IF_ERROR(ListFiles());
    for (; !stale_.empty(); stale_.erase(stale_.begin()))
      ABSL_RETURN_IF_ERROR(CopyRun(view, *stale_.begin()));
    index.Clear();
    index.set_format_version(kMirrorFormatVersion);
    view([&](const RunTable& table) {
      for (v1::JournalRecord& record : table.Deleted()) {
        runs_.erase(record.run());
        *index.add_deleted() = std::move(record);
      }
    });
    for (const auto& [id, run] : runs_) *index.add_runs() = run;
    memory_.set_index(memory_.index() + 1);
    ABSL_RETURN_IF_ERROR(Remember());
    name = IndexName(claim_, memory_.index());
    FaultPoint("mirror-files-copied");
    // Copying may have taken long enough for another to come.
    ABSL_RETURN_IF_ERROR(CheckClaim());
    if (!is_attached_) continue;
    ABSL_RETURN_IF_ERROR(folder_.WriteIndex(name, index));
    ABSL_RETURN_IF_ERROR(CheckClaim());
  } while (!is_attached_);
  // The mirror is up to date even if this fails, as it does with keys that may
  // not delete.
  const absl::Status removed = RemoveUnused(name);
  LOG_IF_EVERY_N(WARNING, !removed.ok(), 100)
      << "the mirror keeps files that it no longer needs: "
      << removed.message();
  return absl::OkStatus();
}

}  // namespace lockstep::coordinator
