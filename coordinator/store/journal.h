// The journal: every change to every run, as a list of records in RocksDB.
//
// RocksDB cannot tell a write-ahead log that was cut short or removed from one
// that simply ends there. So a small file outside its folder, the *receipt*,
// says how many records were acknowledged, and a journal with fewer is refused.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "coordinator/state/effects.h"

namespace rocksdb {
class DB;
}

namespace lockstep::coordinator {

inline constexpr int kStateFormatVersion = 1;

using Replay = absl::FunctionRef<absl::Status(const v1::JournalRecord&)>;

// Not thread-safe.
class Journal {
 public:
  // Hands `replay` each run's records in order, and changes no file. Returns
  // DataLoss if the journal is damaged, or lacks records that the receipt
  // counts.
  static absl::StatusOr<std::unique_ptr<Journal>> Read(
      const std::filesystem::path& state, Replay replay);
  ~Journal();

  // Returns what can still be read of a damaged journal, perhaps with holes. It
  // works on a copy at `scratch`, which it removes.
  static absl::StatusOr<std::vector<v1::JournalRecord>> Salvage(
      const std::filesystem::path& state, const std::filesystem::path& scratch);

  // Whether Read() found no trace of a write.
  bool is_new() const { return is_new_; }
  // Whether Read() found a receipt that it could check.
  bool has_receipt() const { return has_receipt_; }

  // Creates the journal if it is new. Without `compact` this needs only a few
  // KiB of room, so it works on a disk that is nearly full.
  absl::Status OpenForWriting(bool compact);

  // Stores all of the records or none, and syncs them before it returns. After
  // a failure it works again as soon as the disk does. Failed records may have
  // reached the disk, and would survive a crash until a write succeeds.
  absl::Status Append(absl::Span<const v1::JournalRecord> records);

  // Copies it into another state folder on the same disk, mostly as hard links.
  absl::Status CopyTo(const std::filesystem::path& state);

 private:
  explicit Journal(std::filesystem::path state);
  absl::Status ReadAndCheck(rocksdb::DB& database, Replay replay);
  void Count(const v1::JournalRecord& record, uint64_t sequence);
  void WriteReceipt(const std::filesystem::path& state) const;

  const std::filesystem::path state_;
  std::unique_ptr<rocksdb::DB> database_;  // Null after a failed write.
  bool is_new_ = true;
  bool has_receipt_ = false;
  uint64_t next_sequence_ = 0;
  // The keys of failed writes, which the next write deletes.
  std::vector<std::string> doubtful_keys_;

  // These describe the acknowledged records: the sequence number after the last
  // one, its key, and how many there are. A deleted run keeps one record.
  uint64_t end_ = 0;
  std::string last_key_;
  std::map<RunId, uint64_t> counts_;
  uint64_t total_ = 0;
};

// The names of its folder and its receipt in a state folder.
inline constexpr char kJournalFolder[] = "journal";
inline constexpr char kReceiptFile[] = "receipt";

}  // namespace lockstep::coordinator
