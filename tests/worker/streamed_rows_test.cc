#include "common/data/loader/streamed_rows.h"

#include <map>
#include <mutex>
#include <set>

#include "common/data/pieces/piece_reader.h"
#include "common/data/storage/file_list.h"
#include "common/files/read_file.h"
#include "common/job/job_rules.h"
#include "gmock/gmock.h"
#include "tests/worker/numbered_rows.h"

namespace lockstep::worker {
namespace {

using testing::HasSubstr;

constexpr int kFiles = 1000;

// Serves the files as an upload, which shows every read.
class StreamedRowsTest : public testing::Test {
 protected:
  StreamedRowsTest() {
    v1::Upload::Path& path = *options_.storage.upload.add_paths();
    path.set_path(Files().folder());
    std::vector<v1::DataFile> files =
        ListDataFiles(Storage(), {path.path()}).value();
    for (v1::DataFile& file : files) {
      file.set_upload_offset(bytes_.size());
      names_[bytes_.size()] = file.path();
      bytes_ += *ReadFile(file.path(), 1 << 20);
      *path.add_files() = file;
    }
    options_.storage.read_upload = [this](int64_t offset, int64_t size) {
      const std::lock_guard lock(mutex_);
      read_.insert(std::prev(names_.upper_bound(offset))->second);
      return bytes_.substr(offset, size);
    };
    static const v1::Plan& plan = *new v1::Plan(PlanOf(job_));
    plan_ = plan;
  }

  static const NumberedRows& Files() {
    static const NumberedRows files(64'000, kFiles,
                                    Random(5, Random::kRowsToLanes));
    return files;
  }

  // The files that a new worker reads for the steps [begin, end).
  std::set<std::string> ReadFor(LaneRange held, int64_t begin, int64_t end) {
    {
      TestFeed feed(job_, plan_, held, options_);
      read_.clear();
      for (int64_t step = begin; step < end; ++step)
        EXPECT_TRUE(feed.Step(step).ok());
    }
    return read_;
  }

  v1::JobSpec job_ = Files().Job(
      {"data.stream=true", "data.shuffle_rows=1024", "batch_size=256"});
  v1::Plan plan_;
  ReadOptions options_;
  std::string bytes_;
  std::map<int64_t, std::string> names_;
  std::mutex mutex_;
  std::set<std::string> read_;
};

TEST_F(StreamedRowsTest, AWorkerReadsOnlyItsOwnShards) {
  const std::set<std::string> quarter = ReadFor({0, 4}, 0, 250);
  EXPECT_NEAR(quarter.size(), kFiles * 0.25, kFiles * 0.05);
  // Only the four files in which one's strands end and the other's begin.
  const std::set<std::string> next = ReadFor({4, 4}, 0, 250);
  EXPECT_LE(std::ranges::count_if(
                next, [&](const auto& name) { return quarter.contains(name); }),
            4);
}

TEST_F(StreamedRowsTest, ALateStepIsReachedWithoutTheStepsBeforeIt) {
  // Each of 64 strands is in a shard or two, and may look one or two ahead.
  EXPECT_LT(ReadFor({0, 16}, 200, 201).size(), kFiles * 0.35);
}

TEST_F(StreamedRowsTest, ALaterPassReadsOnlyWhatTheCacheCouldNotKeep) {
  job_.set_epochs(3);
  for (const int64_t cache_bytes : {0, 1 << 20}) {
    options_.cache_bytes = cache_bytes;
    TestFeed feed(job_, plan_, {0, 1}, options_);
    for (int64_t step = 0; step < 500; ++step) {
      ASSERT_TRUE(feed.Step(step).ok());
      const std::lock_guard lock(mutex_);
      if (step == 250) read_.clear();
    }
    const std::lock_guard lock(mutex_);
    EXPECT_EQ(read_.empty(), cache_bytes > 0);
  }
}

TEST_F(StreamedRowsTest, EveryStepDrawsOnAllOfSortedData) {
  TestFeed feed(job_, plan_, {0, 16}, options_);
  for (int64_t step = 0; step < 250; step += 31) {
    std::set<int64_t> tenths;
    const std::vector<SeenRow> rows = feed.Step(step).value();
    for (const SeenRow& row : rows) tenths.insert(row.first / 6400);
    EXPECT_EQ(tenths.size(), 10) << "step " << step;
  }
}

TEST_F(StreamedRowsTest, ADigitThatChangesAfterTheFilesWereCheckedIsCaught) {
  TestFeed feed(job_, plan_, {0, 16}, options_);
  const size_t digit = bytes_.find('5', bytes_.find("x,y\n-3"));
  bytes_[digit] = '6';
  absl::Status status;
  for (int64_t step = 0; status.ok() && step < 250; ++step)
    status = feed.Step(step).status();
  EXPECT_THAT(status.message(),
              HasSubstr(std::prev(names_.upper_bound(digit))->second +
                        " is not the file"));
}

}  // namespace
}  // namespace lockstep::worker
