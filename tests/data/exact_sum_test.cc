#include "common/data/statistics/exact_sum.h"

#include <cmath>
#include <limits>
#include <vector>

#include "common/base/random.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

TEST(ExactSumTest, KeepsTheSmallestSquareBesideTheLargest) {
  const double largest = std::numeric_limits<float>::max();
  const double smallest = std::numeric_limits<float>::denorm_min();
  ExactSum sum;
  for (const double term :
       {largest * largest, -smallest * smallest, -largest * largest})
    sum.Add(term);
  EXPECT_TRUE(sum.Value() == -smallest * smallest);
}

TEST(ExactSumTest, IgnoresTheOrderOfItsTerms) {
  const Random random(1, Random::kShuffle);
  std::vector<double> terms(1000);
  for (int i = 0; i < std::ssize(terms); ++i)
    terms[i] = std::ldexp(random.Signed(i), i % 90 - 45);
  ExactSum in_order;
  ExactSum shuffled;
  double rounded = 0;
  for (int i = 0; i < std::ssize(terms); ++i) {
    in_order.Add(terms[i]);
    shuffled.Add(terms[random.Permute(i, terms.size())]);
    rounded += terms[i];
  }
  EXPECT_EQ(in_order.Digits(), shuffled.Digits());
  EXPECT_NEAR(static_cast<double>(in_order.Value()) / rounded, 1, 1e-12);
}

}  // namespace
}  // namespace lockstep
