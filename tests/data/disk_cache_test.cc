#include "common/data/storage/disk_cache.h"

#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

class DiskCacheTest : public testing::Test {
 protected:
  using Evict = DiskCache::Evict;

  ~DiskCacheTest() override { std::filesystem::remove_all(folder_); }

  void Add(int key, const std::string& value) {
    ASSERT_OK_AND_ASSIGN(DiskCache::Draft draft, cache_.Reserve(value.size()));
    ASSERT_OK(draft.Write(0, value));
    std::move(draft).Commit(key);
  }

  std::string Read(int key, int64_t offset, int64_t size) {
    std::string value(size, '?');
    EXPECT_EQ(cache_.Read(key, offset, size, value.data()), absl::OkStatus());
    return value;
  }

  std::shared_ptr<const ScratchFile> GetOrFill(int key,
                                               const std::string& value,
                                               DiskCache::Limit limit = {}) {
    const auto fill = [&](ScratchFile& file) {
      ++fills_;
      return file.Write(0, value);
    };
    return cache_.GetOrFill(key, limit, fill).value();
  }

  static std::string Contents(const ScratchFile& file) {
    std::string all(LengthOf(file), '?');
    EXPECT_EQ(file.Read(0, all.size(), all.data()), absl::OkStatus());
    return all;
  }

  // Those of the keys 0 to 9 that the cache has, such as "013".
  std::string Keys() const {
    std::string keys;
    for (int key = 0; key < 10; ++key) {
      if (cache_.Contains(key)) absl::StrAppend(&keys, key);
    }
    return keys;
  }

  // The length of the open files in the folder, holes included.
  int64_t FileBytes() const {
    int64_t bytes = 0;
    for (const auto& open :
         std::filesystem::directory_iterator("/proc/self/fd")) {
      std::error_code closed;
      if (std::filesystem::read_symlink(open, closed).parent_path() == folder_)
        bytes += std::filesystem::file_size(open);
    }
    return bytes;
  }

  const std::string folder_ = std::filesystem::canonical(testing::TempDir()) /
                              absl::StrCat("disk-cache-", getpid());
  DiskCache cache_{folder_};
  std::atomic<int> fills_ = 0;
};

TEST_F(DiskCacheTest, EntriesAreWrittenInAnyOrderAndAppearOnCommit) {
  ASSERT_OK_AND_ASSIGN(DiskCache::Draft first, cache_.Reserve(6));
  ASSERT_OK_AND_ASSIGN(DiskCache::Draft second, cache_.Reserve(3));
  ASSERT_OK(first.Write(3, "def"));
  ASSERT_OK(second.Write(0, "xyz"));
  ASSERT_OK(first.Write(0, "abc"));
  EXPECT_EQ(Keys(), "");

  std::move(first).Commit(1);
  std::move(second).Commit(2);

  EXPECT_EQ(Read(1, 2, 3), "cde");
  EXPECT_EQ(Read(2, 0, 3), "xyz");
}

TEST_F(DiskCacheTest, ItsFilesHaveNoNames) {
  Add(1, "abc");
  GetOrFill(2, "text");

  EXPECT_EQ(FileBytes(), 7);
  EXPECT_TRUE(std::filesystem::is_empty(folder_));
}

TEST_F(DiskCacheTest, TrimEvictsFromEitherEndUntilTheRestFits) {
  for (const int key : {3, 1, 4, 0, 5, 9}) Add(key, "ab");

  cache_.Trim({.bytes = 12}, Evict::kOldestFirst, {});
  EXPECT_EQ(Keys(), "013459");
  cache_.Trim({.bytes = 9}, Evict::kOldestFirst, {});
  EXPECT_EQ(Keys(), "0459");
  cache_.Trim({.entries = 2}, Evict::kNewestFirst, {});
  EXPECT_EQ(Keys(), "04");
}

TEST_F(DiskCacheTest, PinnedEntriesStayWhateverTheLimit) {
  Add(0, "old");
  Add(1, "pin");
  Add(2, "new");

  cache_.Trim({.bytes = 0}, Evict::kNewestFirst, {1});

  EXPECT_EQ(Keys(), "1");
  EXPECT_EQ(Read(1, 0, 3), "pin");
}

TEST_F(DiskCacheTest, HasRoomCountsBytesAndEntries) {
  Add(0, "abcd");
  EXPECT_TRUE(cache_.HasRoom(4, {.bytes = 8, .entries = 2}));
  EXPECT_FALSE(cache_.HasRoom(5, {.bytes = 8}));
  EXPECT_FALSE(cache_.HasRoom(1, {.entries = 1}));

  cache_.Erase(0);
  cache_.Erase(0);
  EXPECT_TRUE(cache_.HasRoom(8, {.bytes = 8, .entries = 1}));
}

TEST_F(DiskCacheTest, ErasedEntriesAndAbandonedDraftsGiveTheirSpaceBack) {
  Add(0, "stays");
  for (int pass = 0; pass < 100; ++pass) {
    {
      ASSERT_OK_AND_ASSIGN(const DiskCache::Draft draft, cache_.Reserve(4));
      ASSERT_OK(draft.Write(0, "lost"));
    }
    Add(1, "back");
    ASSERT_EQ(Read(1, 0, 4), "back");
    cache_.Erase(1);
  }

  EXPECT_EQ(FileBytes(), 9);
  EXPECT_EQ(Read(0, 0, 5), "stays");
}

TEST_F(DiskCacheTest, ThreadsThatAskForOneKeyShareOneFill) {
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread(
        [&] { EXPECT_EQ(Contents(*GetOrFill(1, "text")), "text"); });
  }
  threads.clear();

  EXPECT_EQ(fills_, 1);
}

TEST_F(DiskCacheTest, AFillThatFailedIsTriedAgain) {
  const auto give_up = [](ScratchFile&) { return absl::CancelledError("no"); };
  EXPECT_THAT(cache_.GetOrFill(1, {}, give_up),
              FailsWith(absl::StatusCode::kCancelled, "no"));
  EXPECT_EQ(Keys(), "");

  EXPECT_EQ(Contents(*GetOrFill(1, "text")), "text");
}

TEST_F(DiskCacheTest, OldFilesMakeWayForANewOneButStayReadable) {
  const DiskCache::Limit limit = {.bytes = 8};
  const auto in_use = GetOrFill(0, "zero", limit);
  GetOrFill(1, "one", limit);
  GetOrFill(2, "two", limit);
  EXPECT_EQ(Keys(), "12");

  GetOrFill(3, "over the limit", limit);
  EXPECT_EQ(Keys(), "3");
  EXPECT_EQ(Contents(*in_use), "zero");
  EXPECT_EQ(FileBytes(), 4 + 14);

  EXPECT_EQ(Contents(*GetOrFill(0, "again", limit)), "again");
}

TEST_F(DiskCacheTest, AFolderThatCannotBeUsedIsNamed) {
  DiskCache broken("/dev/null/cache");

  EXPECT_THAT(broken.Reserve(1).status(),
              FailsWith(absl::StatusCode::kResourceExhausted,
                        "cannot use the cache folder /dev/null/cache"));
}

}  // namespace
}  // namespace lockstep
