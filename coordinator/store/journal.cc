#include "coordinator/store/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "common/base/messages.h"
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

absl::Status JournalError(const fs::path& state,
                          const rocksdb::Status& status) {
  return status.ok() ? absl::OkStatus()
                     : absl::InternalError(
                           absl::StrFormat("cannot use the journal in %s: %s",
                                           state.string(), status.ToString()));
}

// Tells damage from a disk or a permission that stands in the way.
absl::Status ReadError(const fs::path& state, const rocksdb::Status& status) {
  if (status.ok() || (status.IsIOError() && !status.IsPathNotFound()))
    return JournalError(state, status);
  return absl::DataLossError(Printable(status.ToString()));
}

// RocksDB's own log would only be one more file to fail on a full disk.
class NoLog final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::Options JournalOptions() {
  rocksdb::Options options;
  // The default would open a damaged log and lose what follows the damage.
  options.wal_recovery_mode =
      rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.write_buffer_size = 4 << 20;
  options.allow_fallocate = false;
  options.max_file_opening_threads = 1;
  options.info_log = std::make_shared<NoLog>();
  return options;
}

rocksdb::WriteOptions Synced() {
  rocksdb::WriteOptions options;
  options.sync = true;
  return options;
}

bool HasFile(const fs::path& folder, std::string_view extension) {
  std::error_code absent;
  return std::ranges::any_of(
      fs::directory_iterator(folder, absent),
      [&](const auto& entry) { return entry.path().extension() == extension; });
}

// The journal has acknowledged this many `records`, with sequence numbers below
// `end`.
struct Receipt {
  uint64_t end = 0;
  uint64_t records = 0;
};

std::optional<Receipt> ReadReceipt(const fs::path& state) {
  Receipt receipt;
  std::ifstream file(state / kReceiptFile);
  if (file >> std::hex >> receipt.end >> receipt.records && file.get() == '\n')
    return receipt;
  return std::nullopt;
}

// Returns whether the journal has a format version, and fails if it is too new.
absl::StatusOr<bool> CheckFormat(const fs::path& state, rocksdb::DB& database) {
  std::string text;
  const rocksdb::Status read = database.Get({}, kFormatKey, &text);
  if (read.IsNotFound()) return false;
  ABSL_RETURN_IF_ERROR(ReadError(state, read));
  int version = 0;
  if (absl::SimpleAtoi(text, &version) && version <= kStateFormatVersion)
    return true;
  return BadInput(
      "the state in %s has format version %s and this lockstep reads up to %d; "
      "upgrade lockstep",
      state.string(), Printable(text), kStateFormatVersion);
}

absl::Status ReadRecords(
    const fs::path& state, rocksdb::DB& database,
    absl::FunctionRef<absl::Status(const v1::JournalRecord&, uint64_t)> take) {
  const std::unique_ptr<rocksdb::Iterator> entry(database.NewIterator({}));
  for (entry->Seek(kRecordPrefix);
       entry->Valid() && entry->key().starts_with(kRecordPrefix);
       entry->Next()) {
    const std::string_view key = entry->key().ToStringView();
    uint64_t sequence = 0;
    v1::JournalRecord record;
    if (!absl::SimpleHexAtoi(key.substr(key.rfind('/') + 1), &sequence) ||
        !record.ParseFromString(entry->value().ToStringView()))
      return absl::DataLossError("it has a damaged record at " + Quoted(key));
    ABSL_RETURN_IF_ERROR(take(record, sequence));
  }
  return ReadError(state, entry->status());
}

}  // namespace

Journal::Journal(fs::path state) : state_(std::move(state)) {}

Journal::~Journal() = default;

absl::StatusOr<std::unique_ptr<Journal>> Journal::Read(const fs::path& state,
                                                       Replay replay) {
  auto journal = absl::WrapUnique(new Journal(state));
  const fs::path folder = state / kJournalFolder;
  std::error_code error;
  if (!fs::exists(folder / "CURRENT", error) && !error &&
      !HasFile(folder, ".log") && !HasFile(folder, ".sst")) {
    if (ReadReceipt(state).value_or(Receipt()).records > 0)
      return absl::DataLossError("its folder is missing or empty");
    return journal;
  }
  // Opening it for writing would remove the tables that a cut MANIFEST no
  // longer names.
  std::unique_ptr<rocksdb::DB> database;
  ABSL_RETURN_IF_ERROR(ReadError(
      state,
      rocksdb::DB::OpenForReadOnly(JournalOptions(), folder, &database)));
  ABSL_RETURN_IF_ERROR(journal->ReadAndCheck(*database, replay));
  // Only a backup, which has no IDENTITY file, may lack a write-ahead log.
  if (!journal->has_receipt_ && fs::exists(folder / "IDENTITY", error) &&
      !HasFile(folder, ".log") && !journal->is_new_)
    return absl::DataLossError("its .log file is missing");
  return journal;
}

absl::Status Journal::ReadAndCheck(rocksdb::DB& database, Replay replay) {
  ABSL_ASSIGN_OR_RETURN(const bool has_format, CheckFormat(state_, database));
  const std::optional<Receipt> receipt = ReadReceipt(state_);
  has_receipt_ = receipt.has_value();
  const Receipt promised = receipt.value_or(Receipt());
  uint64_t later = 0;
  ABSL_RETURN_IF_ERROR(ReadRecords(
      state_, database, [&](const v1::JournalRecord& record, uint64_t at) {
        Count(record, at);
        later += at >= promised.end ? 1 : 0;
        // A deletion since the receipt takes away records that it counts.
        if (at >= promised.end && record.has_deleted()) has_receipt_ = false;
        return replay(record);
      }));
  next_sequence_ = end_;
  is_new_ = !has_format;
  if (end_ < promised.end)
    return absl::DataLossError("its newest records are gone");
  if (has_receipt_ && total_ - later < promised.records)
    return absl::DataLossError("some of its records are gone");
  if (!has_format && (end_ > 0 || HasFile(state_ / kJournalFolder, ".sst")))
    return absl::DataLossError("its oldest records are gone");
  return absl::OkStatus();
}

absl::StatusOr<std::vector<v1::JournalRecord>> Journal::Salvage(
    const fs::path& state, const fs::path& scratch) {
  std::vector<v1::JournalRecord> records;
  const fs::path folder = state / kJournalFolder;
  if (!HasFile(folder, ".log") && !HasFile(folder, ".sst")) return records;
  std::error_code error;
  const absl::Cleanup remove_copy = [&] { fs::remove_all(scratch, error); };
  fs::copy(folder, scratch, error);
  if (error) {
    return absl::InternalError(absl::StrFormat(
        "cannot copy %s: %s", folder.string(), error.message()));
  }
  std::unique_ptr<rocksdb::DB> database;
  rocksdb::Status opened = rocksdb::RepairDB(scratch, JournalOptions());
  if (opened.ok())
    opened = rocksdb::DB::OpenForReadOnly(JournalOptions(), scratch, &database);
  absl::Status read = ReadError(state, opened);
  if (read.ok()) read = CheckFormat(state, *database).status();
  if (read.ok()) {
    read = ReadRecords(state, *database,
                       [&](const v1::JournalRecord& record, uint64_t) {
                         records.push_back(record);
                         return absl::OkStatus();
                       });
  }
  if (!read.ok() && !absl::IsDataLoss(read)) return read;
  return records;
}

absl::Status Journal::OpenForWriting(bool compact) {
  rocksdb::Options options = JournalOptions();
  options.create_if_missing = is_new_;
  options.avoid_flush_during_recovery = !compact;
  std::unique_ptr<rocksdb::DB> database;
  ABSL_RETURN_IF_ERROR(JournalError(
      state_, rocksdb::DB::Open(options, state_ / kJournalFolder, &database)));
  if (is_new_) {
    ABSL_RETURN_IF_ERROR(
        JournalError(state_, database->Put(Synced(), kFormatKey,
                                           absl::StrCat(kStateFormatVersion))));
  } else if (std::string value;
             !last_key_.empty() && !database->Get({}, last_key_, &value).ok()) {
    return absl::DataLossError(absl::StrFormat(
        "the journal in %s has lost records while in use; restart the "
        "coordinator",
        state_.string()));
  }
  is_new_ = false;
  database_ = std::move(database);
  WriteReceipt(state_);
  return absl::OkStatus();
}

absl::Status Journal::Append(absl::Span<const v1::JournalRecord> records) {
  if (!database_) ABSL_RETURN_IF_ERROR(OpenForWriting(/*compact=*/false));
  rocksdb::WriteBatch batch;
  for (const std::string& key : doubtful_keys_)
    ABSL_RETURN_IF_ERROR(JournalError(state_, batch.Delete(key)));
  for (const v1::JournalRecord& record : records) {
    const std::string& key =
        doubtful_keys_.emplace_back(RecordKey(record.run(), next_sequence_++));
    ABSL_RETURN_IF_ERROR(
        JournalError(state_, batch.Put(key, record.SerializeAsString())));
  }
  const rocksdb::Status written = database_->Write(Synced(), &batch);
  if (!written.ok()) {
    // RocksDB stays read-only after most failures, until it is opened again.
    database_.reset();
    return JournalError(state_, written);
  }
  doubtful_keys_.clear();
  uint64_t sequence = next_sequence_ - records.size();
  for (const v1::JournalRecord& record : records) {
    // A deleted run's records go only after the sync, because a failed write
    // can be taken back and this cannot. If this fails, replay still comes to
    // the same result.
    if (record.has_deleted()) {
      database_
          ->DeleteRange({}, RecordKey(record.run(), 0),
                        RecordKey(record.run(), sequence))
          .PermitUncheckedError();
    }
    Count(record, sequence++);
  }
  WriteReceipt(state_);
  return absl::OkStatus();
}

void Journal::Count(const v1::JournalRecord& record, uint64_t sequence) {
  uint64_t& count = counts_[record.run()];
  if (record.has_deleted()) total_ -= std::exchange(count, 0);
  ++count;
  ++total_;
  if (sequence < end_) return;
  end_ = sequence + 1;
  last_key_ = RecordKey(record.run(), sequence);
}

// Overwrites the file in place, so that it needs no room. It is not synced and
// may fail, since an older receipt is still true.
void Journal::WriteReceipt(const fs::path& state) const {
  const std::string text = absl::StrFormat("%016x %016x\n", end_, total_);
  const int file = open((state / kReceiptFile).c_str(),
                        O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return;
  [[maybe_unused]] const ssize_t written =
      write(file, text.data(), text.size());
  close(file);
}

absl::Status Journal::CopyTo(const fs::path& state) {
  // This takes back any doubtful write, which the copy must not have.
  ABSL_RETURN_IF_ERROR(Append({}));
  rocksdb::Checkpoint* created = nullptr;
  ABSL_RETURN_IF_ERROR(JournalError(
      state_, rocksdb::Checkpoint::Create(database_.get(), &created)));
  const std::unique_ptr<rocksdb::Checkpoint> maker(created);
  ABSL_RETURN_IF_ERROR(
      JournalError(state_, maker->CreateCheckpoint(state / kJournalFolder)));
  WriteReceipt(state);
  return absl::OkStatus();
}

}  // namespace lockstep::coordinator
