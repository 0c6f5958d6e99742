#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "coordinator/effects.h"

namespace rocksdb {
class DB;
}

namespace lockstep::coordinator {

inline constexpr int kStateFormatVersion = 1;

// The coordinator's state folder, as docs/formats.md describes it. Only one
// process can have it open. Not thread-safe.
class Store {
 public:
  // Creates the folder if need be, and hands `replay` each run's records in
  // order.
  static absl::StatusOr<std::unique_ptr<Store>> Open(
      const std::string& folder,
      absl::FunctionRef<absl::Status(const v1::JournalRecord&)> replay);
  ~Store();

  // All or nothing, and synced before it returns.
  absl::Status Append(absl::Span<const v1::JournalRecord> records);

  std::string ModelPath(RunId run) const;

 private:
  Store(std::filesystem::path folder, std::unique_ptr<rocksdb::DB> journal);
  absl::Status CheckFormat();
  absl::Status Replay(
      absl::FunctionRef<absl::Status(const v1::JournalRecord&)> replay);

  const std::filesystem::path folder_;
  const std::unique_ptr<rocksdb::DB> journal_;
  uint64_t next_sequence_ = 0;
};

}  // namespace lockstep::coordinator
