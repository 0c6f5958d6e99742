#include "common/data/columns/id_vocabulary.h"

#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/random.h"
#include "gmock/gmock.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

// Numbers, some with leading zeros, of which the low ones are common.
std::string IdAt(uint64_t row) {
  const Random random(5, Random::kShuffle);
  const uint64_t number =
      random.Below(row, 1 + random.Fork(0).Below(row, 3000));
  return absl::StrCat(row % 7 == 0 ? "00" : "", number);
}

// Of 20,000 rows, counted in tasks of `task_rows` and then merged.
v1::Vocabulary VocabularyOf(int task_rows, int64_t held_bytes) {
  IdCounts all(testing::TempDir(), held_bytes);
  for (int first = 0; first < 20'000; first += task_rows) {
    IdCounts task(testing::TempDir(), held_bytes);
    for (int row = first; row < first + task_rows; ++row)
      EXPECT_TRUE(task.AddRow({IdAt(row), IdAt(row)}).ok());
    v1::ColumnSums sums;
    task.Save(sums);
    EXPECT_TRUE(all.Merge(sums).ok());
  }
  v1::Vocabulary vocabulary;
  EXPECT_TRUE(GrowVocabulary(all, /*min_rows=*/2, vocabulary).ok());
  return vocabulary;
}

TEST(IdVocabularyTest, RanksIdsAlikeHoweverTheyAreCountedOrSpilled) {
  std::map<std::string, int> rows;
  for (int row = 0; row < 20'000; ++row) ++rows[IdAt(row)];
  std::vector<std::pair<int, std::string>> ranked;
  ranked.reserve(rows.size());
  for (const auto& [id, count] : rows) ranked.emplace_back(-count, id);
  std::ranges::sort(ranked);

  const v1::Vocabulary vocabulary = VocabularyOf(20'000, 1 << 24);
  const IdIndex index(vocabulary);
  for (int i = 0; i < std::ssize(ranked); ++i) {
    const auto& [minus_rows, id] = ranked[i];
    EXPECT_EQ(index.Find(id), minus_rows < -1 ? i + 1 : 0) << id;
    EXPECT_EQ(index.At(i + 1), minus_rows < -1 ? id : "");
  }
  EXPECT_EQ(VocabularyOf(20'000, 2000).digest(), vocabulary.digest());
  EXPECT_EQ(VocabularyOf(50, 2000).digest(), vocabulary.digest());
}

TEST(IdVocabularyTest, KnownIdsKeepTheirNumbersAsItGrows) {
  const v1::Vocabulary before = VocabularyOf(20'000, 1 << 24);
  IdCounts counts(testing::TempDir());
  for (const char* id : {"rare", "common", "common", "left out"})
    ASSERT_OK(counts.AddRow({id}));
  v1::Vocabulary grown = before;
  ASSERT_OK_AND_ASSIGN(const VocabularyGrowth growth,
                       GrowVocabulary(counts, 1, grown, /*room=*/2));
  EXPECT_EQ(growth.commonest_left_out, "rare");
  for (int64_t i = 1; i <= before.count(); ++i)
    EXPECT_EQ(IdIndex(grown).Find(IdIndex(before).At(i)), i);
  EXPECT_EQ(IdIndex(grown).Find("common"), before.count() + 1);
}

TEST(IdVocabularyTest, DamagedArraysFindNothing) {
  v1::Vocabulary vocabulary = VocabularyOf(20'000, 1 << 24);
  const auto all_ones = [](const absl::Cord& array) {
    absl::Cord ones(std::string(array.size(), '\xff'));
    ones.Flatten();
    return ones;
  };
  ASSERT_GT(IdIndex(vocabulary).Find("1"), 0);
  vocabulary.set_ends(all_ones(vocabulary.ends()));
  EXPECT_EQ(IdIndex(vocabulary).Find("1"), 0);
  vocabulary.set_index(all_ones(vocabulary.index()));
  EXPECT_EQ(IdIndex(vocabulary).Find("1"), 0);
}

}  // namespace
}  // namespace lockstep
