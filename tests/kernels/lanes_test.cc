#include "common/base/lanes.h"

#include <algorithm>
#include <numeric>

#include "common/base/lane_tree.h"
#include "common/base/random.h"
#include "gmock/gmock.h"

namespace lockstep {
namespace {

TEST(LanesTest, LayoutCountsEachLanesPositions) {
  for (int phase = 0; phase < 8; ++phase) {
    for (int rows = 0; rows < 30; ++rows) {
      std::vector<int> counts(8);
      for (int p = phase; p < phase + rows; ++p) ++counts[p % 8];
      const LaneLayout layout = {8, {2, 6}, phase, rows};
      EXPECT_EQ(layout.Start(2), 0);
      for (int lane = 2; lane < 8; ++lane) {
        EXPECT_EQ(layout.Start(lane + 1) - layout.Start(lane), counts[lane]);
      }
    }
  }
}

TEST(LanesTest, SubtreesAreAlignedAndFewest) {
  EXPECT_EQ(Subtrees({0, 8}), (std::vector<LaneRange>{{0, 8}}));
  EXPECT_EQ(Subtrees({3, 11}),
            (std::vector<LaneRange>{{3, 1}, {4, 4}, {8, 4}, {12, 2}}));
}

TEST(LanesTest, SiblingsAddInTreeOrderHoweverTheyAreDealt) {
  for (int cut = 0; cut <= 8; ++cut) {
    std::vector<std::string> names = {"a", "b", "c", "d", "e", "f", "g", "h"};
    struct Expression {
      std::string* text;
      void operator+=(const Expression& other) const {
        *text = "(" + *text + *other.text + ")";
      }
    };
    std::vector<Expression> values(8);
    std::vector<SubtreeSum<Expression>> sums(8);
    for (int lane = 0; lane < 8; ++lane) {
      values[lane] = {&names[lane]};
      sums[lane] = {{lane, 1}, &values[lane]};
    }
    const size_t right = AddSiblings(absl::MakeSpan(sums).subspan(cut), 1);
    sums.resize(cut + right);
    EXPECT_EQ(right, Subtrees({cut, 8 - cut}).size());
    EXPECT_EQ(AddSiblings(absl::MakeSpan(sums), 1), 1);
    EXPECT_EQ(names[0], "(((ab)(cd))((ef)(gh)))");
  }
}

TEST(RandomTest, PermuteVisitsEveryIndexOnce) {
  for (const uint64_t size : {1, 2, 3, 16, 17, 1001}) {
    std::vector<uint64_t> indices(size);
    std::iota(indices.begin(), indices.end(), 0);
    std::vector<uint64_t> permuted = indices;
    for (uint64_t& index : permuted)
      index = Random(size, Random::kRowsToLanes).Permute(index, size);
    EXPECT_TRUE(size < 16 || permuted != indices);
    std::ranges::sort(permuted);
    EXPECT_EQ(permuted, indices);
  }
}

}  // namespace
}  // namespace lockstep
