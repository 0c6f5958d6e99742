#include "coordinator/run/replica_comparison.h"

#include "tests/coordinator/script.h"

namespace lockstep::coordinator {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::Pair;

TEST(ReplicaComparisonTest, OnlyAStrictMajorityNamesTheReplicaThatDiverged) {
  EXPECT_EQ(CompareReplicas({{1, "a"}, {2, "a"}}), std::nullopt);
  EXPECT_THAT(*CompareReplicas({{1, "a"}, {2, "b"}, {3, "a"}}),
              FieldsAre(ElementsAre(2), true));
  EXPECT_THAT(*CompareReplicas({{1, "a"}, {2, "b"}}),
              FieldsAre(ElementsAre(1, 2), false));
}

TEST(ReplicaComparisonTest, WithoutAMajorityNobodyIsSetAside) {
  Worker first = {.id = 1, .name = "a"};
  Worker second = {.id = 2, .name = "b"};
  EXPECT_THAT(BlameSuspects({{1, 2}, false}, 9, {&first, &second}),
              testing::StartsWith("workers a and b diverged from each other"));
  EXPECT_TRUE(first.usable() && second.usable());
  BlameSuspects({{2}, true}, 9, {&first, &second});
  EXPECT_TRUE(first.usable() && !second.usable());
}

TEST(ReplicaComparisonTest, ReportsAreComparedOnlyAtTheSamePosition) {
  Worker first = {.id = 1};
  Worker second = {.id = 2};
  const std::vector<Worker*> members = {&first, &second};
  ReportCollector reports;
  EXPECT_FALSE(reports.Add(1, StateAt(5), members));
  EXPECT_FALSE(reports.Add(2, StateAt(10), members));
  EXPECT_THAT(reports.Add(1, StateAt(10), members).value().digests,
              ElementsAre(Pair(1, "step 10"), Pair(2, "step 10")));
  EXPECT_FALSE(reports.Add(2, StateAt(5), members)) << "it came too late";
}

}  // namespace
}  // namespace lockstep::coordinator
