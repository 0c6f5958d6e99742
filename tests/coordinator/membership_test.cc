#include "coordinator/run/membership.h"

#include "tests/coordinator/script.h"

namespace lockstep::coordinator {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

class MembershipTest : public testing::Test {
 protected:
  MembershipTest() {
    for (const WorkerId id : {1, 2, 3})
      membership_.AddMember(workers_[id] = {.id = id});
  }

  StoredRun run_ = {.id = 9, .job = ScriptJob(), .plan = ScriptPlan()};
  WorkerTable workers_;
  Membership membership_{run_, workers_};
};

TEST_F(MembershipTest, LanesFollowRankAndAMemberWithoutAnyIsSpare) {
  membership_.Rank({3, 1, 2});
  EXPECT_THAT(membership_.AssignLanes({{1, 1}, {3, 3}}),
              ElementsAre(LaneRange{0, 3}, LaneRange{3, 1}));
  EXPECT_THAT(membership_.spares(), ElementsAre(&workers_[2]));
  EXPECT_EQ(workers_[2].run, 9);

  membership_.Regroup();
  EXPECT_EQ(membership_.members().size(), 3);
  EXPECT_EQ(membership_.LanesOf(workers_[3]), 0);
}

TEST_F(MembershipTest, WorkersThatAreRemovedOrReleasedAreIdle) {
  EXPECT_TRUE(membership_.Remove(workers_[1]));
  EXPECT_THAT(membership_.ReleaseAllBut(1), ElementsAre(&workers_[3]));
  EXPECT_THAT(membership_.Ids(), ElementsAre(2));
  EXPECT_EQ(workers_[1].run, kNoRun);
  EXPECT_EQ(workers_[3].run, kNoRun);
}

TEST_F(MembershipTest, AWorkerThatLeavesOrCannotHoldALaneIsNotStaying) {
  workers_[1].leaving = true;
  membership_.capacities().Limit(2, 0, "too little memory");
  EXPECT_EQ(membership_.Staying(), 1);
}

TEST_F(MembershipTest, APinnedCountIsNeededOnlyAtTheStart) {
  run_.job.set_workers(3);
  EXPECT_THAT(membership_.demand(), FieldsAre(3, 3, 3));
  membership_.AssignLanes({{1, 2}, {2, 1}, {3, 1}});
  EXPECT_THAT(membership_.demand(), FieldsAre(1, 3, 3));
}

}  // namespace
}  // namespace lockstep::coordinator
