#include "coordinator/store.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "common/rpc/state_files.h"
#include "common/text/messages.h"
#include "rocksdb/db.h"
#include "rocksdb/utilities/checkpoint.h"

namespace lockstep::coordinator {
namespace {

namespace fs = std::filesystem;

constexpr char kFormatKey[] = "format";
constexpr char kRecordPrefix[] = "run/";

// Fixed-width, so that keys sort as their numbers do.
std::string RecordKey(RunId run, uint64_t sequence) {
  return absl::StrFormat("%s%016x/%016x", kRecordPrefix, run, sequence);
}

absl::Status JournalError(const fs::path& folder,
                          const rocksdb::Status& status) {
  return status.ok() ? absl::OkStatus()
                     : absl::InternalError(
                           absl::StrFormat("cannot use the journal in %s: %s",
                                           folder.string(), status.ToString()));
}

rocksdb::WriteOptions Synced() {
  rocksdb::WriteOptions options;
  options.sync = true;
  return options;
}

// RocksDB's own log would only be one more file to fail on a full disk.
class NoLog final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& folder,
                                                   Replay replay) {
  auto store = absl::WrapUnique(new Store(folder));
  ABSL_RETURN_IF_ERROR(store->Lock());
  if (!store->OpenJournal().ok()) {
    store->ReleaseReserve();
    ABSL_RETURN_IF_ERROR(store->OpenJournal());
  }
  ABSL_RETURN_IF_ERROR(store->CheckFormat());
  ABSL_RETURN_IF_ERROR(store->ReadRecords(replay));
  return store;
}

Store::Store(fs::path folder) : folder_(std::move(folder)) {}

Store::~Store() = default;

// RocksDB has a lock too, but lets go of it while the journal is reopened.
absl::Status Store::Lock() {
  std::error_code error;
  fs::create_directories(folder_ / "checkpoints", error);
  if (error) {
    return BadInput(
        "cannot keep state in %s: %s; choose another folder with --state",
        folder_.string(), error.message());
  }
  auto lock = FileLock::Take(LockFile(folder_), /*wait=*/false);
  if (absl::IsFailedPrecondition(lock.status())) return FolderIsInUse(folder_);
  ABSL_ASSIGN_OR_RETURN(lock_, std::move(lock));
  return absl::OkStatus();
}

// On a full disk, giving up these bytes lets the journal record a `delete`.
void Store::KeepReserve() const {
  constexpr int64_t kReserveBytes = 1 << 20;
  if (std::error_code ignored; !fs::exists(folder_ / "reserve", ignored)) {
    WriteDurably(folder_ / "reserve", std::string(kReserveBytes, 'x'))
        .IgnoreError();
  }
}

void Store::ReleaseReserve() const {
  std::error_code ignored;
  fs::remove(folder_ / "reserve", ignored);
}

absl::Status Store::OpenJournal() {
  rocksdb::Options options;
  // Checkpoints without a journal would all be swept away.
  std::error_code ignored;
  options.create_if_missing =
      next_sequence_ == 0 && fs::is_empty(folder_ / "checkpoints", ignored);
  // The default would open a damaged log and lose what follows the damage.
  options.wal_recovery_mode =
      rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.write_buffer_size = 4 << 20;
  options.allow_fallocate = false;
  options.max_file_opening_threads = 1;
  options.info_log = std::make_shared<NoLog>();
  return JournalError(
      folder_, rocksdb::DB::Open(options, folder_ / "journal", &journal_));
}

absl::Status Store::CheckFormat() {
  std::string text;
  const rocksdb::Status read = journal_->Get({}, kFormatKey, &text);
  if (read.IsNotFound()) {
    return JournalError(
        folder_,
        journal_->Put(Synced(), kFormatKey, absl::StrCat(kStateFormatVersion)));
  }
  ABSL_RETURN_IF_ERROR(JournalError(folder_, read));
  int version = 0;
  if (absl::SimpleAtoi(text, &version) && version <= kStateFormatVersion)
    return absl::OkStatus();
  return BadInput(
      "the state in %s has format version %s and this lockstep reads up to %d; "
      "upgrade lockstep",
      folder_.string(), Printable(text), kStateFormatVersion);
}

absl::Status Store::ReadRecords(Replay replay) {
  const std::unique_ptr<rocksdb::Iterator> entry(journal_->NewIterator({}));
  for (entry->Seek(kRecordPrefix);
       entry->Valid() && entry->key().starts_with(kRecordPrefix);
       entry->Next()) {
    const std::string_view key = entry->key().ToStringView();
    uint64_t sequence = 0;
    v1::JournalRecord record;
    if (!absl::SimpleHexAtoi(key.substr(key.rfind('/') + 1), &sequence) ||
        !record.ParseFromString(entry->value().ToStringView())) {
      return absl::DataLossError(
          absl::StrFormat("the journal in %s has a damaged record at %s",
                          folder_.string(), Quoted(key)));
    }
    next_sequence_ = std::max(next_sequence_, sequence + 1);
    ABSL_RETURN_IF_ERROR(replay(record));
  }
  return JournalError(folder_, entry->status());
}

absl::Status Store::Append(absl::Span<const v1::JournalRecord> records) {
  if (!journal_) ABSL_RETURN_IF_ERROR(OpenJournal());
  rocksdb::WriteBatch batch;
  for (const std::string& key : doubtful_keys_)
    ABSL_RETURN_IF_ERROR(JournalError(folder_, batch.Delete(key)));
  for (const v1::JournalRecord& record : records) {
    const std::string& key =
        doubtful_keys_.emplace_back(RecordKey(record.run(), next_sequence_++));
    ABSL_RETURN_IF_ERROR(
        JournalError(folder_, batch.Put(key, record.SerializeAsString())));
  }
  const rocksdb::Status written = journal_->Write(Synced(), &batch);
  if (!written.ok()) {
    // RocksDB stays read-only after most failures, until it is opened again.
    journal_.reset();
    ReleaseReserve();
    return JournalError(folder_, written);
  }
  doubtful_keys_.clear();
  // Only now, since a doubtful write can be taken back and this cannot. If it
  // fails, replay comes to the same result from the records that remain.
  uint64_t sequence = next_sequence_ - records.size();
  for (const v1::JournalRecord& record : records) {
    if (record.has_deleted()) {
      journal_
          ->DeleteRange({}, RecordKey(record.run(), 0),
                        RecordKey(record.run(), sequence))
          .PermitUncheckedError();
    }
    // A checkpoint that was written shows that there is room again.
    if (record.has_saved()) KeepReserve();
    ++sequence;
  }
  return absl::OkStatus();
}

std::string Store::PathOf(const std::string& checkpoint) const {
  return folder_ / "checkpoints" / checkpoint;
}

void Store::Sweep(const std::set<std::string>& checkpoints) const {
  std::error_code ignored;
  fs::remove_all(folder_ / "snapshots", ignored);
  for (const auto& entry :
       fs::directory_iterator(folder_ / "checkpoints", ignored)) {
    const std::string name = entry.path().filename();
    const bool ours = name.starts_with("run-") || name.starts_with("start-") ||
                      name.starts_with(".lockstep-");
    if (ours && !checkpoints.contains(name)) fs::remove(entry.path(), ignored);
  }
}

absl::StatusOr<fs::path> Store::Snapshot(
    const std::set<std::string>& checkpoints) {
  // This takes back any doubtful write, which the copy must not have.
  ABSL_RETURN_IF_ERROR(Append({}));
  fs::path copy = folder_ / "snapshots" / absl::StrCat(++snapshots_);
  std::error_code error;
  fs::create_directories(copy / "checkpoints", error);
  for (const std::string& file : checkpoints) {
    if (error) break;
    fs::create_hard_link(PathOf(file), copy / "checkpoints" / file, error);
    // A lost file is damage, which the copy's coordinator will report in turn.
    if (error == std::errc::no_such_file_or_directory) error.clear();
  }
  absl::Status status =
      error ? absl::InternalError(absl::StrFormat(
                  "cannot fill %s: %s", copy.string(), error.message()))
            : absl::OkStatus();
  rocksdb::Checkpoint* created = nullptr;
  if (status.ok()) {
    status = JournalError(
        folder_, rocksdb::Checkpoint::Create(journal_.get(), &created));
  }
  const std::unique_ptr<rocksdb::Checkpoint> maker(created);
  if (status.ok())
    status = JournalError(folder_, maker->CreateCheckpoint(copy / "journal"));
  if (status.ok()) return copy;
  fs::remove_all(copy, error);
  return status;
}

}  // namespace lockstep::coordinator
