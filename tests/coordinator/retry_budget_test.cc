#include "coordinator/run/retry_budget.h"

#include "gmock/gmock.h"

namespace lockstep::coordinator {
namespace {

TEST(RetryBudgetTest, OnlyGettingFurtherThanEverRefillsIt) {
  RetryBudget budget(3);
  budget.NotePosition(10);
  EXPECT_TRUE(budget.Spend());
  budget.NotePosition(10);
  EXPECT_EQ(budget.tries(), 1);
  budget.NotePosition(11);
  EXPECT_EQ(budget.tries(), 0);
}

TEST(RetryBudgetTest, StartingFromACheckpointIsNoProgress) {
  RetryBudget budget(2);
  EXPECT_TRUE(budget.Spend());
  budget.NoteStart(50);
  budget.NotePosition(50);
  EXPECT_TRUE(budget.has_trained());
  EXPECT_FALSE(budget.Spend());
}

TEST(RetryBudgetTest, TheFirstPassIsProgressButNoTraining) {
  RetryBudget budget(2);
  EXPECT_TRUE(budget.Spend());
  budget.NoteFirstPassTasks(1);
  EXPECT_TRUE(budget.Spend());
  EXPECT_FALSE(budget.has_trained());
}

}  // namespace
}  // namespace lockstep::coordinator
