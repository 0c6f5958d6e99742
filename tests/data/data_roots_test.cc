#include "common/data/paths/data_roots.h"

#include "common/data/pieces/job_files.h"
#include "common/data/scan/scan_tasks.h"
#include "common/data/storage/storage.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

Storage StorageWithoutRoots() {
  return Storage({.roots = DataRoots::Only({}).value()});
}

TEST(DataRootsTest, ARefusalIsKnownByItsPayloadAndNotByItsWords) {
  const absl::Status refusal = StorageWithoutRoots().CheckAllowed("sales.csv");
  EXPECT_THAT(refusal, IsBadInput("may not read sales.csv"));
  EXPECT_TRUE(DataRoots::IsRefusal(refusal));

  // An error may quote a cell that holds any text.
  EXPECT_FALSE(
      DataRoots::IsRefusal(absl::InvalidArgumentError(refusal.message())));
  EXPECT_FALSE(DataRoots::IsRefusal(absl::OkStatus()));
}

TEST(DataRootsTest, ARefusalSurvivesTheListingOfAJobsFiles) {
  v1::DataSpec data;
  data.add_train("sales.csv");

  const absl::Status listed =
      ListJobFiles(StorageWithoutRoots(), {data}).status();

  EXPECT_THAT(listed, IsBadInput("data.train: may not read sales.csv"));
  EXPECT_TRUE(DataRoots::IsRefusal(listed));
}

TEST(DataRootsTest, ARefusalSurvivesInTheResultOfAScanTask) {
  v1::ScanTask task;
  task.mutable_outline();
  task.mutable_files()->add_files()->set_path("sales.csv");

  ASSERT_OK_AND_ASSIGN(
      const auto results,
      RunScanTasks(StorageWithoutRoots(), {v1::DataSpec::default_instance()},
                   {task}, /*threads=*/1, NeverInterrupted));
  v1::ScanResult received;
  ASSERT_TRUE(received.ParseFromString(results[0].SerializeAsString()));

  EXPECT_THAT(ErrorOf(received), IsBadInput("may not read sales.csv"));
  EXPECT_TRUE(DataRoots::IsRefusal(ErrorOf(received)));
}

}  // namespace
}  // namespace lockstep
