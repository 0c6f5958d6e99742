#include "coordinator/store/store.h"

#include "common/files/durable_file.h"
#include "common/files/private_folder.h"
#include "common/files/read_file.h"
#include "rocksdb/db.h"
#include "tests/status_assertions.h"

namespace lockstep::coordinator {
namespace {

constexpr char kFile[] = "run-1-step-5-0123456789abcdef.safetensors";

absl::Status Ignore(const v1::JournalRecord& /*record*/) {
  return absl::OkStatus();
}

TEST(StoreTest, RefusesANewerFormat) {
  ASSERT_OK_AND_ASSIGN(const auto folder, PrivateFolder::Create());
  ASSERT_OK(Store::Open(folder->path(), Ignore));
  std::unique_ptr<rocksdb::DB> journal;
  ASSERT_TRUE(rocksdb::DB::Open(rocksdb::Options(), folder->path() + "/journal",
                                &journal)
                  .ok());
  ASSERT_TRUE(
      journal->Put({}, "format", std::to_string(kStateFormatVersion + 1)).ok());
  journal.reset();
  EXPECT_THAT(Store::Open(folder->path(), Ignore),
              IsBadInput("upgrade lockstep"));
}

TEST(StoreTest, StartsNoNewJournalBesideCheckpoints) {
  ASSERT_OK_AND_ASSIGN(const auto folder, PrivateFolder::Create());
  ASSERT_OK(WriteDurably(
      Store::Open(folder->path(), Ignore).value()->files().PathOf(kFile),
      "weights"));
  std::filesystem::remove_all(folder->path() + "/journal");
  EXPECT_THAT(Store::Open(folder->path(), Ignore),
              FailsWith(absl::StatusCode::kDataLoss, "lockstep rebuild"));
}

v1::JournalRecord Resumed(RunId run) {
  v1::JournalRecord record;
  record.set_run(run);
  record.mutable_resumed();
  return record;
}

TEST(StoreTest, NoticesAHoleBeforeTheNewestRecord) {
  ASSERT_OK_AND_ASSIGN(const auto folder, PrivateFolder::Create());
  ASSERT_OK(Store::Open(folder->path(), Ignore)
                .value()
                ->Append({Resumed(1), Resumed(1), Resumed(2)}));
  std::unique_ptr<rocksdb::DB> journal;
  ASSERT_TRUE(rocksdb::DB::Open(rocksdb::Options(), folder->path() + "/journal",
                                &journal)
                  .ok());
  ASSERT_TRUE(
      journal->Delete({}, "run/0000000000000001/0000000000000001").ok());
  journal.reset();
  EXPECT_THAT(Store::Open(folder->path(), Ignore),
              FailsWith(absl::StatusCode::kDataLoss, "records are gone"));
}

// As after a power cut, since the receipt is not synced.
TEST(StoreTest, AcceptsAReceiptFromBeforeADeletion) {
  ASSERT_OK_AND_ASSIGN(const auto folder, PrivateFolder::Create());
  const std::string path = folder->path() + "/receipt";
  ASSERT_OK_AND_ASSIGN(auto store, Store::Open(folder->path(), Ignore));
  ASSERT_OK(store->Append({Resumed(1), Resumed(1), Resumed(1)}));
  ASSERT_OK_AND_ASSIGN(const std::string receipt, ReadFile(path, 100));
  v1::JournalRecord deletion = Resumed(1);
  deletion.set_deleted("request");
  ASSERT_OK(store->Append({deletion}));
  store.reset();
  ASSERT_OK(WriteDurably(path, receipt));
  ASSERT_OK(Store::Open(folder->path(), Ignore));
}

}  // namespace
}  // namespace lockstep::coordinator
