#include "coordinator/store.h"

#include "common/os/files.h"
#include "rocksdb/db.h"
#include "tests/status_assertions.h"

namespace lockstep::coordinator {
namespace {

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
      Store::Open(folder->path(), Ignore).value()->PathOf("run-1"), "weights"));
  std::filesystem::remove_all(folder->path() + "/journal");
  EXPECT_THAT(Store::Open(folder->path(), Ignore),
              FailsWith(absl::StatusCode::kInternal, "journal"));
}

}  // namespace
}  // namespace lockstep::coordinator
