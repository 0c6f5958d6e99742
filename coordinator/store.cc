#include "coordinator/store.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "common/text/messages.h"
#include "coordinator/run_table.h"
#include "rocksdb/db.h"

namespace lockstep::coordinator {
namespace {

constexpr char kFormatKey[] = "format";
constexpr char kRecordPrefix[] = "run/";

// Fixed-width, so that keys sort as their numbers do.
std::string RecordKey(RunId run, uint64_t sequence) {
  return absl::StrFormat("%s%016x/%016x", kRecordPrefix, run, sequence);
}

absl::Status JournalError(const std::filesystem::path& folder,
                          const rocksdb::Status& status) {
  return status.ok() ? absl::OkStatus()
                     : absl::InternalError(
                           absl::StrFormat("the journal in %s: %s",
                                           folder.string(), status.ToString()));
}

rocksdb::WriteOptions Synced() {
  rocksdb::WriteOptions options;
  options.sync = true;
  return options;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(
    const std::string& folder,
    absl::FunctionRef<absl::Status(const v1::JournalRecord&)> replay) {
  const std::filesystem::path path = folder;
  std::error_code error;
  std::filesystem::create_directories(path / "models", error);
  if (error)
    return BadInput(
        "cannot keep state in %s: %s; choose another folder with --state",
        folder, error.message());

  rocksdb::Options options;
  options.create_if_missing = true;
  // The default would open a damaged log and lose what follows the damage.
  options.wal_recovery_mode =
      rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.write_buffer_size = 4 << 20;
  options.keep_log_file_num = 2;
  options.max_file_opening_threads = 1;
  std::unique_ptr<rocksdb::DB> journal;
  const rocksdb::Status opened =
      rocksdb::DB::Open(options, path / "journal", &journal);
  if (absl::StrContains(opened.ToString(), "While lock file")) {
    return absl::FailedPreconditionError(
        absl::StrFormat("another coordinator is using %s; stop it, or choose "
                        "another folder with --state",
                        folder));
  }
  ABSL_RETURN_IF_ERROR(JournalError(path, opened));
  auto store = absl::WrapUnique(new Store(path, std::move(journal)));
  ABSL_RETURN_IF_ERROR(store->CheckFormat());
  ABSL_RETURN_IF_ERROR(store->Replay(replay));
  return store;
}

Store::Store(std::filesystem::path folder, std::unique_ptr<rocksdb::DB> journal)
    : folder_(std::move(folder)), journal_(std::move(journal)) {}

Store::~Store() = default;

absl::Status Store::CheckFormat() {
  std::string text;
  const rocksdb::Status read = journal_->Get({}, kFormatKey, &text);
  if (read.IsNotFound())
    return JournalError(
        folder_,
        journal_->Put(Synced(), kFormatKey, absl::StrCat(kStateFormatVersion)));
  ABSL_RETURN_IF_ERROR(JournalError(folder_, read));
  int version = 0;
  if (absl::SimpleAtoi(text, &version) && version <= kStateFormatVersion)
    return absl::OkStatus();
  return BadInput(
      "the state in %s has format version %s and this lockstep reads up to %d; "
      "upgrade lockstep",
      folder_.string(), Printable(text), kStateFormatVersion);
}

absl::Status Store::Replay(
    absl::FunctionRef<absl::Status(const v1::JournalRecord&)> replay) {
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
  if (records.empty()) return absl::OkStatus();
  rocksdb::WriteBatch batch;
  for (const v1::JournalRecord& record : records) {
    ABSL_RETURN_IF_ERROR(JournalError(
        folder_, batch.Put(RecordKey(record.run(), next_sequence_++),
                           record.SerializeAsString())));
  }
  return JournalError(folder_, journal_->Write(Synced(), &batch));
}

std::string Store::ModelPath(RunId run) const {
  return folder_ / "models" / (RunName(run) + ".safetensors");
}

}  // namespace lockstep::coordinator
