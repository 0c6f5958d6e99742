#include "common/data/statistics/number_statistics.h"

#include <bit>
#include <vector>

#include "common/base/random.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

TEST(NumberStatisticsTest, GroupsAndMergesGiveTheSumsOfOneByOne) {
  const Random random(2, Random::kShuffle);
  std::vector<float> numbers(100'000, std::bit_cast<float>(0xFF7FFFFF));
  // Any bits at all: denormals, the largest, and gaps.
  for (int i = 0; i < 30'000; ++i) {
    const auto number =
        std::bit_cast<float>(static_cast<uint32_t>(random.Bits(i)));
    numbers[i] = std::isinf(number) ? 0 : number;
  }
  NumberStatistics one_by_one;
  for (const float number : numbers) one_by_one.Add(number);

  NumberStatistics merged;
  for (absl::Span<const float> rest = numbers; !rest.empty();) {
    const auto group = rest.subspan(0, 3 * (numbers.size() - rest.size()) + 1);
    NumberStatistics part;
    part.Add(group);
    merged.Merge(part.Sums());
    rest.remove_prefix(group.size());
  }
  EXPECT_LT(merged.count(), numbers.size());
  EXPECT_EQ(merged.Sums().SerializeAsString(),
            one_by_one.Sums().SerializeAsString());
}

}  // namespace
}  // namespace lockstep
